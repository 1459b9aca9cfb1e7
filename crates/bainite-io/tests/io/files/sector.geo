// A sixth of a ring about the axis x = 2, y = 0, which repeats around that axis and along it. The sector_*.msh files
// are from: gmsh -3 sector.geo -format msh22|msh40|msh41 [-bin]
SetFactory("OpenCASCADE");
Rectangle(1) = {3, 0, 0, 1, 0.5};
Rotate{{1, 0, 0}, {0, 0, 0}, Pi / 2}{Surface{1};}
Extrude{{0, 0, 1}, {2, 0, 0}, Pi / 3}{Surface{1};}
Transfinite Curve{:} = 2;
Transfinite Surface{:};
Recombine Surface{:};
Transfinite Volume{:};
Periodic Surface{6} = {1} Rotate{{0, 0, 1}, {2, 0, 0}, Pi / 3};
Periodic Surface{4} = {2} Translate{0, 0, 0.5};
Mesh.SaveAll = 1;
