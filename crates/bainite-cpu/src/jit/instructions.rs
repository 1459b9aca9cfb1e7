//! The processor's instructions that runs use, in each width and precision.

#[cfg(target_arch = "x86_64")]
use bainite_backend::Precision;
#[cfg(target_arch = "x86_64")]
use iced_x86::{Code, Register};
use pulp::Arch;

#[derive(Clone, Copy)]
pub enum Width {
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Width {
    pub fn of(arch: Arch) -> Option<Width> {
        match arch {
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => Some(Width::Avx2),
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => Some(Width::Avx512),
            _ => None,
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Width {
    pub fn bytes(self) -> usize {
        32 << self as usize
    }

    pub fn registers(self) -> usize {
        16 << self as usize
    }

    pub fn register(self, index: usize) -> Register {
        [Register::YMM0, Register::ZMM0][self as usize] + index as u32
    }
}

/// The fused operations give `±(a * b) ± c` in the register of `c`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Broadcast,
    Load,
    Store,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    AndNot,
    Xor,
    MulAdd,
    MulSub,
    NegatedMulAdd,
    NegatedMulSub,
}

#[cfg(target_arch = "x86_64")]
impl Operation {
    pub fn commutes(self) -> bool {
        matches!(self, Operation::Add | Operation::Mul | Operation::Xor)
    }

    pub fn code(self, width: Width, precision: Precision) -> Code {
        use Code::*;
        let codes = match self {
            Operation::Broadcast => [
                [VEX_Vbroadcastss_ymm_m32, VEX_Vbroadcastsd_ymm_m64],
                [EVEX_Vbroadcastss_zmm_k1z_xmmm32, EVEX_Vbroadcastsd_zmm_k1z_xmmm64],
            ],
            Operation::Load => [
                [VEX_Vmovups_ymm_ymmm256, VEX_Vmovupd_ymm_ymmm256],
                [EVEX_Vmovups_zmm_k1z_zmmm512, EVEX_Vmovupd_zmm_k1z_zmmm512],
            ],
            Operation::Store => [
                [VEX_Vmovups_ymmm256_ymm, VEX_Vmovupd_ymmm256_ymm],
                [EVEX_Vmovups_zmmm512_k1z_zmm, EVEX_Vmovupd_zmmm512_k1z_zmm],
            ],
            Operation::Sqrt => [
                [VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256],
                [EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er],
            ],
            Operation::Add => [
                [VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256],
                [EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::Sub => [
                [VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256],
                [EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::Mul => [
                [VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256],
                [EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::Div => [
                [VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256],
                [EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::AndNot => [
                [VEX_Vandnps_ymm_ymm_ymmm256, VEX_Vandnpd_ymm_ymm_ymmm256],
                [EVEX_Vandnps_zmm_k1z_zmm_zmmm512b32, EVEX_Vandnpd_zmm_k1z_zmm_zmmm512b64],
            ],
            Operation::Xor => [
                [VEX_Vxorps_ymm_ymm_ymmm256, VEX_Vxorpd_ymm_ymm_ymmm256],
                [EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32, EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64],
            ],
            Operation::MulAdd => [
                [VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256],
                [EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::MulSub => [
                [VEX_Vfmsub231ps_ymm_ymm_ymmm256, VEX_Vfmsub231pd_ymm_ymm_ymmm256],
                [EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::NegatedMulAdd => [
                [VEX_Vfnmadd231ps_ymm_ymm_ymmm256, VEX_Vfnmadd231pd_ymm_ymm_ymmm256],
                [EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
            ],
            Operation::NegatedMulSub => [
                [VEX_Vfnmsub231ps_ymm_ymm_ymmm256, VEX_Vfnmsub231pd_ymm_ymm_ymmm256],
                [EVEX_Vfnmsub231ps_zmm_k1z_zmm_zmmm512b32_er, EVEX_Vfnmsub231pd_zmm_k1z_zmm_zmmm512b64_er],
            ],
        };
        codes[width as usize][usize::from(precision != Precision::F32)]
    }
}
