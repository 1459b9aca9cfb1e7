// Schäfer and Turek's channel with a cylinder. Mesh it with: gmsh -2 cylinder.geo
SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 2.2, 0.41};
Disk(2) = {0.2, 0.2, 0, 0.05};
BooleanDifference(3) = {Surface{1}; Delete;}{Surface{2}; Delete;};

Physical Surface("fluid") = {3};
Physical Curve("inlet") = Curve In BoundingBox{-0.01, -1, -1, 0.01, 1, 1};
Physical Curve("walls") = {Curve In BoundingBox{-1, -0.01, -1, 3, 0.01, 1}, Curve In BoundingBox{-1, 0.4, -1, 3, 0.42, 1}};
Physical Curve("cylinder") = Curve In BoundingBox{0.14, 0.14, -1, 0.26, 0.26, 1};

Mesh.MeshSizeMax = 0.05;
Mesh.MeshSizeFromCurvature = 60;
Mesh.ElementOrder = 2;
