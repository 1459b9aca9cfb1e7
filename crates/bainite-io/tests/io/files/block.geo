// The source of block_*.msh: a unit cube of one hexahedron beside a unit cube of two wedges, at second order.
Point(1) = {0, 0, 0};
Extrude {1, 0, 0} { Point{1}; Layers{1}; }
Extrude {1, 0, 0} { Point{2}; Layers{1}; }
square[] = Extrude {0, 1, 0} { Curve{1}; Layers{1}; Recombine; };
triangles[] = Extrude {0, 1, 0} { Curve{2}; Layers{1}; };
Extrude {0, 0, 1} { Surface{square[1], triangles[1]}; Layers{1}; Recombine; }
Physical Volume("steel", 1) = {1};
Physical Volume("all", 2) = {1, 2};
Physical Surface("floor", 1) = {square[1], triangles[1]};
Physical Curve(7) = {1, 2};
Physical Point("origin", 1) = {1};
Mesh.ElementOrder = 2;
Mesh.SecondOrderIncomplete = 1;
