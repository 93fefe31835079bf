//! The opcode table (JVMS 6.5): each opcode's number, mnemonic, length and meaning, stated once.

use std::fmt;

use sunda_classfile::Kind::{self, *};

use crate::ArithmeticOp::*;
use crate::Comparison::*;
use crate::Instruction::{self, *};
use crate::stream::Operands;
use crate::{InvokeKind, Literal, StackOp};

/// The element kind for each operand of `newarray`; `Void` where the operand is invalid.
pub(crate) const ARRAY_ELEMENTS: [Kind; 12] =
    [Void, Void, Void, Void, Boolean, Char, Float, Double, Byte, Short, Int, Long];

macro_rules! opcodes {
    (|$at:ident| $($number:literal $name:ident $mnemonic:literal $length:literal => $meaning:expr,)*) => {
        /// The first byte of an instruction.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Opcode {
            $($name = $number,)*
        }

        impl Opcode {
            /// Every opcode, in the order of their numbers.
            pub const ALL: &[Opcode] = &[$(Opcode::$name,)*];

            /// The name that the specification and `javap` use.
            pub const fn mnemonic(self) -> &'static str {
                const MNEMONICS: &[&str] = &[$($mnemonic,)*];
                MNEMONICS[self as usize]
            }
        }

        /// The length for each first byte: zero where it varies, or where the byte is no opcode.
        pub(crate) static LENGTHS: [u8; 256] = {
            let mut lengths = [0; 256];
            $(lengths[$number] = $length;)*
            lengths
        };

        /// Always inlined, so that the caller's `match` on the result can fuse with this one.
        #[inline(always)]
        pub(crate) fn decode<'a>(opcode: u8, $at: Operands<'a>) -> Instruction<'a> {
            match opcode {
                $($number => $meaning,)*
                _ => unreachable!("checked code has no opcode {opcode}"),
            }
        }
    };
}

impl Opcode {
    #[inline]
    pub fn from_byte(byte: u8) -> Option<Opcode> {
        Opcode::ALL.get(usize::from(byte)).copied()
    }

    /// The length of the whole instruction; `None` for the switches and `wide`, where it varies.
    #[inline]
    pub fn length(self) -> Option<u32> {
        Some(LENGTHS[self as usize].into()).filter(|&length| length != 0)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.mnemonic())
    }
}

opcodes! { |at|
    0x00 Nop             "nop"             1 => Nop,
    0x01 AconstNull      "aconst_null"     1 => Constant(Literal::Null),
    0x02 IconstM1        "iconst_m1"       1 => Constant(Literal::Int(-1)),
    0x03 Iconst0         "iconst_0"        1 => Constant(Literal::Int(0)),
    0x04 Iconst1         "iconst_1"        1 => Constant(Literal::Int(1)),
    0x05 Iconst2         "iconst_2"        1 => Constant(Literal::Int(2)),
    0x06 Iconst3         "iconst_3"        1 => Constant(Literal::Int(3)),
    0x07 Iconst4         "iconst_4"        1 => Constant(Literal::Int(4)),
    0x08 Iconst5         "iconst_5"        1 => Constant(Literal::Int(5)),
    0x09 Lconst0         "lconst_0"        1 => Constant(Literal::Long(0)),
    0x0a Lconst1         "lconst_1"        1 => Constant(Literal::Long(1)),
    0x0b Fconst0         "fconst_0"        1 => Constant(Literal::Float(0.0)),
    0x0c Fconst1         "fconst_1"        1 => Constant(Literal::Float(1.0)),
    0x0d Fconst2         "fconst_2"        1 => Constant(Literal::Float(2.0)),
    0x0e Dconst0         "dconst_0"        1 => Constant(Literal::Double(0.0)),
    0x0f Dconst1         "dconst_1"        1 => Constant(Literal::Double(1.0)),
    0x10 Bipush          "bipush"          2 => Constant(Literal::Int(at.i8(1))),
    0x11 Sipush          "sipush"          3 => Constant(Literal::Int(at.i16(1))),
    0x12 Ldc             "ldc"             2 => LoadConstant(at.u8(1).into()),
    0x13 LdcW            "ldc_w"           3 => LoadConstant(at.u16(1)),
    0x14 Ldc2W           "ldc2_w"          3 => LoadConstant(at.u16(1)),
    0x15 Iload           "iload"           2 => Load(Int, at.u8(1).into()),
    0x16 Lload           "lload"           2 => Load(Long, at.u8(1).into()),
    0x17 Fload           "fload"           2 => Load(Float, at.u8(1).into()),
    0x18 Dload           "dload"           2 => Load(Double, at.u8(1).into()),
    0x19 Aload           "aload"           2 => Load(Reference, at.u8(1).into()),
    0x1a Iload0          "iload_0"         1 => Load(Int, 0),
    0x1b Iload1          "iload_1"         1 => Load(Int, 1),
    0x1c Iload2          "iload_2"         1 => Load(Int, 2),
    0x1d Iload3          "iload_3"         1 => Load(Int, 3),
    0x1e Lload0          "lload_0"         1 => Load(Long, 0),
    0x1f Lload1          "lload_1"         1 => Load(Long, 1),
    0x20 Lload2          "lload_2"         1 => Load(Long, 2),
    0x21 Lload3          "lload_3"         1 => Load(Long, 3),
    0x22 Fload0          "fload_0"         1 => Load(Float, 0),
    0x23 Fload1          "fload_1"         1 => Load(Float, 1),
    0x24 Fload2          "fload_2"         1 => Load(Float, 2),
    0x25 Fload3          "fload_3"         1 => Load(Float, 3),
    0x26 Dload0          "dload_0"         1 => Load(Double, 0),
    0x27 Dload1          "dload_1"         1 => Load(Double, 1),
    0x28 Dload2          "dload_2"         1 => Load(Double, 2),
    0x29 Dload3          "dload_3"         1 => Load(Double, 3),
    0x2a Aload0          "aload_0"         1 => Load(Reference, 0),
    0x2b Aload1          "aload_1"         1 => Load(Reference, 1),
    0x2c Aload2          "aload_2"         1 => Load(Reference, 2),
    0x2d Aload3          "aload_3"         1 => Load(Reference, 3),
    0x2e Iaload          "iaload"          1 => ArrayLoad(Int),
    0x2f Laload          "laload"          1 => ArrayLoad(Long),
    0x30 Faload          "faload"          1 => ArrayLoad(Float),
    0x31 Daload          "daload"          1 => ArrayLoad(Double),
    0x32 Aaload          "aaload"          1 => ArrayLoad(Reference),
    0x33 Baload          "baload"          1 => ArrayLoad(Byte),
    0x34 Caload          "caload"          1 => ArrayLoad(Char),
    0x35 Saload          "saload"          1 => ArrayLoad(Short),
    0x36 Istore          "istore"          2 => Store(Int, at.u8(1).into()),
    0x37 Lstore          "lstore"          2 => Store(Long, at.u8(1).into()),
    0x38 Fstore          "fstore"          2 => Store(Float, at.u8(1).into()),
    0x39 Dstore          "dstore"          2 => Store(Double, at.u8(1).into()),
    0x3a Astore          "astore"          2 => Store(Reference, at.u8(1).into()),
    0x3b Istore0         "istore_0"        1 => Store(Int, 0),
    0x3c Istore1         "istore_1"        1 => Store(Int, 1),
    0x3d Istore2         "istore_2"        1 => Store(Int, 2),
    0x3e Istore3         "istore_3"        1 => Store(Int, 3),
    0x3f Lstore0         "lstore_0"        1 => Store(Long, 0),
    0x40 Lstore1         "lstore_1"        1 => Store(Long, 1),
    0x41 Lstore2         "lstore_2"        1 => Store(Long, 2),
    0x42 Lstore3         "lstore_3"        1 => Store(Long, 3),
    0x43 Fstore0         "fstore_0"        1 => Store(Float, 0),
    0x44 Fstore1         "fstore_1"        1 => Store(Float, 1),
    0x45 Fstore2         "fstore_2"        1 => Store(Float, 2),
    0x46 Fstore3         "fstore_3"        1 => Store(Float, 3),
    0x47 Dstore0         "dstore_0"        1 => Store(Double, 0),
    0x48 Dstore1         "dstore_1"        1 => Store(Double, 1),
    0x49 Dstore2         "dstore_2"        1 => Store(Double, 2),
    0x4a Dstore3         "dstore_3"        1 => Store(Double, 3),
    0x4b Astore0         "astore_0"        1 => Store(Reference, 0),
    0x4c Astore1         "astore_1"        1 => Store(Reference, 1),
    0x4d Astore2         "astore_2"        1 => Store(Reference, 2),
    0x4e Astore3         "astore_3"        1 => Store(Reference, 3),
    0x4f Iastore         "iastore"         1 => ArrayStore(Int),
    0x50 Lastore         "lastore"         1 => ArrayStore(Long),
    0x51 Fastore         "fastore"         1 => ArrayStore(Float),
    0x52 Dastore         "dastore"         1 => ArrayStore(Double),
    0x53 Aastore         "aastore"         1 => ArrayStore(Reference),
    0x54 Bastore         "bastore"         1 => ArrayStore(Byte),
    0x55 Castore         "castore"         1 => ArrayStore(Char),
    0x56 Sastore         "sastore"         1 => ArrayStore(Short),
    0x57 Pop             "pop"             1 => Stack(StackOp::Pop),
    0x58 Pop2            "pop2"            1 => Stack(StackOp::Pop2),
    0x59 Dup             "dup"             1 => Stack(StackOp::Dup),
    0x5a DupX1           "dup_x1"          1 => Stack(StackOp::DupX1),
    0x5b DupX2           "dup_x2"          1 => Stack(StackOp::DupX2),
    0x5c Dup2            "dup2"            1 => Stack(StackOp::Dup2),
    0x5d Dup2X1          "dup2_x1"         1 => Stack(StackOp::Dup2X1),
    0x5e Dup2X2          "dup2_x2"         1 => Stack(StackOp::Dup2X2),
    0x5f Swap            "swap"            1 => Stack(StackOp::Swap),
    0x60 Iadd            "iadd"            1 => Arithmetic(Add, Int),
    0x61 Ladd            "ladd"            1 => Arithmetic(Add, Long),
    0x62 Fadd            "fadd"            1 => Arithmetic(Add, Float),
    0x63 Dadd            "dadd"            1 => Arithmetic(Add, Double),
    0x64 Isub            "isub"            1 => Arithmetic(Sub, Int),
    0x65 Lsub            "lsub"            1 => Arithmetic(Sub, Long),
    0x66 Fsub            "fsub"            1 => Arithmetic(Sub, Float),
    0x67 Dsub            "dsub"            1 => Arithmetic(Sub, Double),
    0x68 Imul            "imul"            1 => Arithmetic(Mul, Int),
    0x69 Lmul            "lmul"            1 => Arithmetic(Mul, Long),
    0x6a Fmul            "fmul"            1 => Arithmetic(Mul, Float),
    0x6b Dmul            "dmul"            1 => Arithmetic(Mul, Double),
    0x6c Idiv            "idiv"            1 => Arithmetic(Div, Int),
    0x6d Ldiv            "ldiv"            1 => Arithmetic(Div, Long),
    0x6e Fdiv            "fdiv"            1 => Arithmetic(Div, Float),
    0x6f Ddiv            "ddiv"            1 => Arithmetic(Div, Double),
    0x70 Irem            "irem"            1 => Arithmetic(Rem, Int),
    0x71 Lrem            "lrem"            1 => Arithmetic(Rem, Long),
    0x72 Frem            "frem"            1 => Arithmetic(Rem, Float),
    0x73 Drem            "drem"            1 => Arithmetic(Rem, Double),
    0x74 Ineg            "ineg"            1 => Negate(Int),
    0x75 Lneg            "lneg"            1 => Negate(Long),
    0x76 Fneg            "fneg"            1 => Negate(Float),
    0x77 Dneg            "dneg"            1 => Negate(Double),
    0x78 Ishl            "ishl"            1 => Arithmetic(Shl, Int),
    0x79 Lshl            "lshl"            1 => Arithmetic(Shl, Long),
    0x7a Ishr            "ishr"            1 => Arithmetic(Shr, Int),
    0x7b Lshr            "lshr"            1 => Arithmetic(Shr, Long),
    0x7c Iushr           "iushr"           1 => Arithmetic(Ushr, Int),
    0x7d Lushr           "lushr"           1 => Arithmetic(Ushr, Long),
    0x7e Iand            "iand"            1 => Arithmetic(And, Int),
    0x7f Land            "land"            1 => Arithmetic(And, Long),
    0x80 Ior             "ior"             1 => Arithmetic(Or, Int),
    0x81 Lor             "lor"             1 => Arithmetic(Or, Long),
    0x82 Ixor            "ixor"            1 => Arithmetic(Xor, Int),
    0x83 Lxor            "lxor"            1 => Arithmetic(Xor, Long),
    0x84 Iinc            "iinc"            3 => Increment(at.u8(1).into(), at.i8(2)),
    0x85 I2l             "i2l"             1 => Convert(Int, Long),
    0x86 I2f             "i2f"             1 => Convert(Int, Float),
    0x87 I2d             "i2d"             1 => Convert(Int, Double),
    0x88 L2i             "l2i"             1 => Convert(Long, Int),
    0x89 L2f             "l2f"             1 => Convert(Long, Float),
    0x8a L2d             "l2d"             1 => Convert(Long, Double),
    0x8b F2i             "f2i"             1 => Convert(Float, Int),
    0x8c F2l             "f2l"             1 => Convert(Float, Long),
    0x8d F2d             "f2d"             1 => Convert(Float, Double),
    0x8e D2i             "d2i"             1 => Convert(Double, Int),
    0x8f D2l             "d2l"             1 => Convert(Double, Long),
    0x90 D2f             "d2f"             1 => Convert(Double, Float),
    0x91 I2b             "i2b"             1 => Convert(Int, Byte),
    0x92 I2c             "i2c"             1 => Convert(Int, Char),
    0x93 I2s             "i2s"             1 => Convert(Int, Short),
    0x94 Lcmp            "lcmp"            1 => Compare(Long, 0),
    0x95 Fcmpl           "fcmpl"           1 => Compare(Float, -1),
    0x96 Fcmpg           "fcmpg"           1 => Compare(Float, 1),
    0x97 Dcmpl           "dcmpl"           1 => Compare(Double, -1),
    0x98 Dcmpg           "dcmpg"           1 => Compare(Double, 1),
    0x99 Ifeq            "ifeq"            3 => at.if_zero(Int, Equal),
    0x9a Ifne            "ifne"            3 => at.if_zero(Int, NotEqual),
    0x9b Iflt            "iflt"            3 => at.if_zero(Int, Less),
    0x9c Ifge            "ifge"            3 => at.if_zero(Int, GreaterOrEqual),
    0x9d Ifgt            "ifgt"            3 => at.if_zero(Int, Greater),
    0x9e Ifle            "ifle"            3 => at.if_zero(Int, LessOrEqual),
    0x9f IfIcmpeq        "if_icmpeq"       3 => at.if_pair(Int, Equal),
    0xa0 IfIcmpne        "if_icmpne"       3 => at.if_pair(Int, NotEqual),
    0xa1 IfIcmplt        "if_icmplt"       3 => at.if_pair(Int, Less),
    0xa2 IfIcmpge        "if_icmpge"       3 => at.if_pair(Int, GreaterOrEqual),
    0xa3 IfIcmpgt        "if_icmpgt"       3 => at.if_pair(Int, Greater),
    0xa4 IfIcmple        "if_icmple"       3 => at.if_pair(Int, LessOrEqual),
    0xa5 IfAcmpeq        "if_acmpeq"       3 => at.if_pair(Reference, Equal),
    0xa6 IfAcmpne        "if_acmpne"       3 => at.if_pair(Reference, NotEqual),
    0xa7 Goto            "goto"            3 => Goto(at.near_target()),
    0xa8 Jsr             "jsr"             3 => Jsr(at.near_target()),
    0xa9 Ret             "ret"             2 => Ret(at.u8(1).into()),
    0xaa Tableswitch     "tableswitch"     0 => at.switch(true),
    0xab Lookupswitch    "lookupswitch"    0 => at.switch(false),
    0xac Ireturn         "ireturn"         1 => Return(Int),
    0xad Lreturn         "lreturn"         1 => Return(Long),
    0xae Freturn         "freturn"         1 => Return(Float),
    0xaf Dreturn         "dreturn"         1 => Return(Double),
    0xb0 Areturn         "areturn"         1 => Return(Reference),
    0xb1 Return          "return"          1 => Return(Void),
    0xb2 Getstatic       "getstatic"       3 => GetStatic(at.u16(1)),
    0xb3 Putstatic       "putstatic"       3 => PutStatic(at.u16(1)),
    0xb4 Getfield        "getfield"        3 => GetField(at.u16(1)),
    0xb5 Putfield        "putfield"        3 => PutField(at.u16(1)),
    0xb6 Invokevirtual   "invokevirtual"   3 => Invoke(InvokeKind::Virtual, at.u16(1)),
    0xb7 Invokespecial   "invokespecial"   3 => Invoke(InvokeKind::Special, at.u16(1)),
    0xb8 Invokestatic    "invokestatic"    3 => Invoke(InvokeKind::Static, at.u16(1)),
    0xb9 Invokeinterface "invokeinterface" 5 => Invoke(InvokeKind::Interface, at.u16(1)),
    0xba Invokedynamic   "invokedynamic"   5 => Invoke(InvokeKind::Dynamic, at.u16(1)),
    0xbb New             "new"             3 => New(at.u16(1)),
    0xbc Newarray        "newarray"        2 => NewArray(ARRAY_ELEMENTS[usize::from(at.u8(1))]),
    0xbd Anewarray       "anewarray"       3 => NewReferenceArray(at.u16(1)),
    0xbe Arraylength     "arraylength"     1 => ArrayLength,
    0xbf Athrow          "athrow"          1 => Throw,
    0xc0 Checkcast       "checkcast"       3 => CheckCast(at.u16(1)),
    0xc1 Instanceof      "instanceof"      3 => InstanceOf(at.u16(1)),
    0xc2 Monitorenter    "monitorenter"    1 => MonitorEnter,
    0xc3 Monitorexit     "monitorexit"     1 => MonitorExit,
    0xc4 Wide            "wide"            0 => at.widened(),
    0xc5 Multianewarray  "multianewarray"  4 => NewMultiArray(at.u16(1), at.u8(3)),
    0xc6 Ifnull          "ifnull"          3 => at.if_zero(Reference, Equal),
    0xc7 Ifnonnull       "ifnonnull"       3 => at.if_zero(Reference, NotEqual),
    0xc8 GotoW           "goto_w"          5 => Goto(at.far_target()),
    0xc9 JsrW            "jsr_w"           5 => Jsr(at.far_target()),
}
