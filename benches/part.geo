// A bracket with a bore and four bolt holes, meshed finely around them: about a million tetrahedra.
//
//     gmsh -3 benches/part.geo -o target/part.msh
//
// `-clscale 2` gives about an eighth of them.
SetFactory("OpenCASCADE");

// A base plate and an upright.
Box(1) = {0, 0, 0, 120, 80, 14};
Box(2) = {0, 0, 0, 18, 80, 80};
BooleanUnion(3) = {Volume{1}; Delete;}{Volume{2}; Delete;};

Cylinder(4) = {-1, 40, 50, 20, 0, 0, 16};
Cylinder(5) = {48, 20, -1, 0, 0, 16, 6};
Cylinder(6) = {48, 60, -1, 0, 0, 16, 6};
Cylinder(7) = {98, 20, -1, 0, 0, 16, 6};
Cylinder(8) = {98, 60, -1, 0, 0, 16, 6};
BooleanDifference(9) = {Volume{3}; Delete;}{Volume{4:8}; Delete;};

bore() = Surface In BoundingBox{-1, 23, 33, 19, 57, 67};
bolts() = Surface In BoundingBox{41, 13, -1, 105, 67, 15};
Physical Volume("bracket") = {9};
Physical Surface("bore") = {bore()};
Physical Surface("bolts") = {bolts()};

Field[1] = Distance;
Field[1].SurfacesList = {bore(), bolts()};
Field[1].Sampling = 60;
Field[2] = Threshold;
Field[2].InField = 1;
Field[2].SizeMin = 0.42;
Field[2].SizeMax = 2.1;
Field[2].DistMin = 0.5;
Field[2].DistMax = 22;
Background Field = 2;
Mesh.MeshSizeExtendFromBoundary = 0;
Mesh.MeshSizeFromPoints = 0;

// HXT, on one thread so that the mesh is the same every time.
Mesh.Algorithm3D = 10;
General.NumThreads = 1;
Mesh.MshFileVersion = 4.1;
Mesh.Binary = 1;
