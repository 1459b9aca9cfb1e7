//! Meshes against counts and measures that are known in closed form.

mod grid;

use bainite_element::Shape;

const SHAPES: [Shape; 7] = [
    Shape::Line,
    Shape::Triangle,
    Shape::Quadrilateral,
    Shape::Tetrahedron,
    Shape::Hexahedron,
    Shape::Wedge,
    Shape::Pyramid,
];
