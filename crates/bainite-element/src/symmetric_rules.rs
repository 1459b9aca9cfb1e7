//! Rules of few points on triangles and tetrahedra that are invariant under every symmetry of the cell.
//!
//! The numbers solve the moment equations for the orbits listed, to rounding.

use crate::internal::*;
use crate::quadrature::Weighted;
use crate::shape::Shape;

use Orbit::{Aaab, Aab, Aabb, Aabc, Abc, Centre};

/// All orders of some barycentric coordinates. The last letter takes what is left of 1.
#[derive(Clone, Copy)]
enum Orbit {
    Centre,
    Aab(f64),
    Abc(f64, f64),
    Aaab(f64),
    Aabb(f64),
    Aabc(f64, f64),
}

/// A degree and its orbits, each with the share of the volume that one of its points has.
type OrbitRule = (usize, &'static [(f64, Orbit)]);

/// The smallest rule of at least `degree` on a triangle or tetrahedron, if one is tabulated.
pub(crate) fn symmetric_rule(shape: Shape, degree: usize) -> Option<Vec<Weighted>> {
    let table = if shape == Shape::Triangle { TRIANGLE } else { TETRAHEDRON };
    let (_, orbits) = table.iter().find(|(exact, _)| *exact >= degree)?;
    let mut rule = Vec::new();
    for &(share, orbit) in *orbits {
        let barycentric = match orbit {
            Centre => [shape.centroid()[0]; 4],
            Aab(a) => [1.0 - 2.0 * a, a, a, 0.0],
            Abc(a, b) => [1.0 - a - b, a, b, 0.0],
            Aaab(a) => [1.0 - 3.0 * a, a, a, a],
            Aabb(a) => [0.5 - a, 0.5 - a, a, a],
            Aabc(a, b) => [1.0 - 2.0 * a - b, b, a, a],
        };
        for symmetry in shape.symmetries() {
            let point = std::array::from_fn(|i| symmetry.get(i + 1).map_or(0.0, |&k| barycentric[usize::from(k)]));
            let entry = (point, share * shape.volume());
            if !rule.contains(&entry) {
                rule.push(entry);
            }
        }
    }
    Some(rule)
}

#[rustfmt::skip]
const TRIANGLE: &[OrbitRule] = &[
    (1, &[(1.0, Centre)]),
    (2, &[(1.0 / 3.0, Aab(1.0 / 6.0))]),
    (4, &[
        (0.10995174365532188, Aab(0.09157621350977076)),
        (0.22338158967801147, Aab(0.4459484909159649)),
    ]),
    (5, &[
        (0.225, Centre),
        (0.13239415278850616, Aab(0.4701420641051151)),
        (0.12593918054482717, Aab(0.10128650732345633)),
    ]),
    (6, &[
        (0.11678627572637935, Aab(0.2492867451709104)),
        (0.050844906370206826, Aab(0.06308901449150224)),
        (0.08285107561837358, Abc(0.6365024991213987, 0.05314504984481695)),
    ]),
    (7, &[
        (0.049577281767410636, Aab(0.06262661093024122)),
        (0.07798735713197949, Aab(0.20391078575488683)),
        (0.08299988987780207, Aab(0.40856416233168624)),
        (0.06138440227807057, Abc(0.03731991392828651, 0.3129264673946242)),
    ]),
    (8, &[
        (0.14431560767778714, Centre),
        (0.10321737053471823, Aab(0.17056930775176024)),
        (0.09509163426728462, Aab(0.4592925882927232)),
        (0.03245849762319808, Aab(0.05054722831703101)),
        (0.027230314174435007, Abc(0.008394777409957649, 0.2631128296346381)),
    ]),
    (9, &[
        (0.09713579628279882, Centre),
        (0.07964773892721025, Aab(0.18820353561903275)),
        (0.025577675658698028, Aab(0.04472951339445271)),
        (0.07782754100477428, Aab(0.43708959149293664)),
        (0.03133470022713905, Aab(0.4896825191987376)),
        (0.043283539377289376, Abc(0.22196298916076568, 0.741198598784498)),
    ]),
    (10, &[
        (0.09081799038275355, Centre),
        (0.04532105943552793, Aab(0.10948157548503705)),
        (0.036725957756466705, Aab(0.4855776333836574)),
        (0.02832724253105749, Abc(0.2466725606399027, 0.02500353476268638)),
        (0.00942166696373283, Abc(0.9236559335875002, 0.06680325101220028)),
        (0.0727579168454201, Abc(0.14170721941488, 0.30793983876412095)),
    ]),
];

#[rustfmt::skip]
const TETRAHEDRON: &[OrbitRule] = &[
    (1, &[(1.0, Centre)]),
    (2, &[(0.25, Aaab(0.1381966011250105))]),
    (3, &[
        (0.14113235157480572, Aaab(0.3279460094769853)),
        (0.10886764842519428, Aaab(0.1056795193541245)),
    ]),
    (5, &[
        (0.07349304311636196, Aaab(0.09273525031089123)),
        (0.11268792571801585, Aaab(0.3108859192633006)),
        (0.04254602077708147, Aabb(0.04550370412564963)),
    ]),
    (6, &[
        (0.010077211055320645, Aaab(0.04067395853461136)),
        (0.03992275025816754, Aaab(0.21460287125915195)),
        (0.055357181543654696, Aaab(0.32233789014227554)),
        (0.04821428571428571, Aabc(0.06366100187501748, 0.2696723314583158)),
    ]),
    (7, &[
        (0.09548528946413086, Centre),
        (0.042329581209967014, Aaab(0.3157011497782028)),
        (0.03189692783285758, Aabb(0.05048982259839638)),
        (0.008110770829903342, Aabc(0.021265472541483265, 0.8108302410985485)),
        (0.03720713072833463, Aabc(0.1888338310260011, 0.575171637587)),
    ]),
    (8, &[
        (0.00975520564118801, Aaab(0.04662046406021402)),
        (0.041122850196726526, Aaab(0.19023007301828454)),
        (0.04572507597585722, Aaab(0.3133030697161329)),
        (0.03512364212723334, Aaab(0.12177744655425358)),
        (0.03760983070590222, Aabb(0.433222176192618)),
        (0.007193886345284769, Aabc(0.021143099486952456, 0.24644304048560414)),
        (0.013425606988095775, Aabc(0.2037552595725523, 0.5908972479373861)),
    ]),
];
