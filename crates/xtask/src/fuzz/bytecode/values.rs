//! Instructions that make, shuffle and use values on the operand stack.

use Kind::*;

use super::{Generator, SCRATCH};
use crate::fuzz::draft::part;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    /// An `int[]` of eight elements.
    Array,
    /// An instance of the generated class.
    Object,
}

pub const KINDS: [Kind; 7] = [Int, Int, Long, Float, Double, Array, Object];
const NUMBERS: [Kind; 4] = [Int, Long, Float, Double];

/// Each copies so many slots from the top to below so many more.
const DUPLICATIONS: [(&str, usize, usize); 6] =
    [("dup", 1, 0), ("dup_x1", 1, 1), ("dup_x2", 1, 2), ("dup2", 2, 0), ("dup2_x1", 2, 1), ("dup2_x2", 2, 2)];

impl Kind {
    pub fn prefix(self) -> char {
        char::from(b"ilfdaa"[self as usize])
    }

    pub fn slots(self) -> usize {
        if matches!(self, Long | Double) { 2 } else { 1 }
    }
}

/// Where the top `slots` slots begin, unless that is inside a value or below the stack.
fn top(stack: &[Kind], slots: usize) -> Option<usize> {
    (0..=stack.len()).rev().find(|&at| stack[at..].iter().map(|kind| kind.slots()).sum::<usize>() == slots)
}

impl Generator<'_> {
    fn local(&mut self, kind: Kind) -> u16 {
        let slots: Vec<_> = self.locals.iter().filter(|local| local.0 == kind).map(|local| local.1).collect();
        self.random.pick(&slots)
    }

    fn wide(&mut self) -> &'static str {
        if self.random.percent(5) { "wide " } else { "" }
    }

    pub(super) fn load(&mut self, kind: Kind) -> String {
        format!("{}{}load {}\n", self.wide(), kind.prefix(), self.local(kind))
    }

    /// A value that needs no local.
    pub(super) fn fresh(&mut self, kind: Kind) -> String {
        match kind {
            Int if self.random.percent(40) => format!("iconst_{}\n", self.random.word("m1 0 1 2 5")),
            Int => format!("ldc_w int {}\n", self.random.integer(32)),
            Long => format!("ldc2_w long {}\n", self.random.integer(64)),
            Float => format!("ldc_w float {:?}\n", self.random.real() as f32),
            Double => format!("ldc2_w double {:?}\n", self.random.real()),
            Array => "bipush 8\nnewarray int\n".into(),
            Object => format!("new {0}\ndup\ninvokespecial {0} <init> ()V\n", self.class),
        }
    }

    /// Takes the top value into the hash.
    pub(super) fn mix(&self, kind: Kind) -> String {
        let real = "invokestatic java/lang/Double doubleToLongBits (D)J\n";
        let to_long = match kind {
            Int => "i2l\n".into(),
            Long => String::new(),
            Float => format!("f2d\n{real}"),
            Double => real.into(),
            Array => "iconst_1\niaload\ni2l\n".into(),
            Object => format!("getfield {} fI I\ni2l\n", self.class),
        };
        format!("{to_long}invokestatic {} mix (J)V\n", self.class)
    }

    /// Operands and the mnemonic of a conditional jump.
    pub(super) fn condition(&mut self, depth: usize) -> String {
        let relation = self.random.word("eq ne lt ge gt le");
        let kind = self.random.pick(&KINDS);
        let (left, right) = (self.value(kind, depth), self.value(kind, 0));
        match kind {
            Int if self.random.percent(40) => format!("{left}iconst_3\niand\nif{relation}"),
            Int => format!("{left}{right}if_icmp{relation}"),
            Long => format!("{left}{right}lcmp\nif{relation}"),
            Float | Double => format!("{left}{right}{}cmp{}\nif{relation}", kind.prefix(), self.random.word("l g")),
            Array => format!("{left}{}", self.random.word("ifnull ifnonnull")),
            Object => format!("{left}{right}if_acmp{}", self.random.word("eq ne")),
        }
    }

    pub(super) fn value(&mut self, kind: Kind, depth: usize) -> String {
        let text = match self.random.below(if depth == 0 { 4 } else { 12 }) {
            0 => self.fresh(kind),
            1..=3 => self.load(kind),
            4 => self.choice(kind, depth - 1),
            5 | 6 if NUMBERS.contains(&kind) => {
                let source = self.random.pick(&NUMBERS);
                self.value(source, depth - 1) + &self.convert(source, kind)
            }
            7 if NUMBERS.contains(&kind) => self.read(kind),
            _ => self.value(kind, depth - 1) + &self.operate(kind, depth - 1),
        };
        let simplest = if NUMBERS.contains(&kind) { format!("{}const_1\n", kind.prefix()) } else { self.fresh(kind) };
        part(char::from(b'0' + kind as u8), &simplest, &text)
    }

    /// Two paths that each leave a value. An object is still uninitialized when they meet.
    fn choice(&mut self, kind: Kind, depth: usize) -> String {
        if kind == Object && self.random.percent(50) {
            let (class, argument) = (self.class, self.choice(Int, depth));
            return format!("new {class}\n{argument}swap\ndup_x1\nswap\ninvokespecial {class} <init> (I)V\n");
        }
        let (other, end, condition) = (self.label(), self.label(), self.condition(depth));
        format!("{condition} {other}\n{}goto {end}\n{other}:\n{}{end}:\n", self.value(kind, depth), self.value(kind, 0))
    }

    fn convert(&mut self, from: Kind, to: Kind) -> String {
        match (from, to) {
            (Int, Int) if self.random.percent(50) => format!("{}\n", self.random.word("i2b i2c i2s")),
            (Int, Int) => format!("invokestatic {} narrow (I){}\n", self.class, self.random.word("Z B C S")),
            _ if from == to => format!("{}neg\n", to.prefix()),
            (_, Int) if self.random.percent(40) => {
                let flavour = if from == Long { "" } else { self.random.word("l g") };
                format!("{}{}cmp{flavour}\n", self.value(from, 0), from.prefix())
            }
            _ => format!("{}2{}\n", from.prefix(), to.prefix()),
        }
    }

    /// Combines the top value with a new one.
    fn operate(&mut self, kind: Kind, depth: usize) -> String {
        let prefix = kind.prefix();
        let operation = match kind {
            Array => return "checkcast [I\n".into(),
            Object => return format!("checkcast {}\n", self.class),
            Float | Double => self.random.word("add sub mul div rem"),
            _ => self.random.word("add add sub mul div rem and or xor xor shl shr ushr"),
        };
        let mut operand = self.value(if operation.contains("sh") { Int } else { kind }, depth);
        if matches!((kind, operation), (Int | Long, "div" | "rem")) {
            let risky = self.random.percent(3 * self.risk);
            operand += &format!("{prefix}const_1\n{prefix}{}\n", if risky { "and" } else { "or" });
        }
        format!("{operand}{prefix}{operation}\n")
    }

    fn index(&mut self) -> String {
        let mask = if self.random.percent(2 * self.risk) { 11 } else { 7 };
        format!("{}bipush {mask}\niand\n", self.load(Int))
    }

    /// The letter of a field that gives this kind.
    fn field_type(&mut self, kind: Kind) -> &'static str {
        self.random.word(["Z B C S I I", "J", "F", "D"][kind as usize])
    }

    fn read(&mut self, kind: Kind) -> String {
        let (class, letter) = (self.class, self.field_type(kind));
        match self.random.below(3) {
            0 if kind == Int => format!("{}{}iaload\n", self.load(Array), self.index()),
            1 => format!("getstatic {class} s{letter} {letter}\n"),
            _ => format!("{}getfield {class} f{letter} {letter}\n", self.load(Object)),
        }
    }

    /// Takes the top value off. Narrow fields and elements get values that do not fit them.
    fn consume(&mut self, kind: Kind) -> String {
        let (class, prefix) = (self.class, kind.prefix());
        match self.random.below(10) {
            0..=3 => format!("{}{prefix}store {}\n", self.wide(), self.local(kind)),
            4 => ["pop\n", "pop2\n"][kind.slots() - 1].into(),
            5 if kind == Int => format!("{}swap\n{}swap\niastore\n", self.load(Array), self.index()),
            6 if kind == Int => {
                let (element, letter) =
                    self.random.pick(&[("boolean", 'b'), ("byte", 'b'), ("char", 'c'), ("short", 's')]);
                let store = format!("iconst_1\nnewarray {element}\ndup_x1\nswap\niconst_0\nswap\n{letter}astore\n");
                format!("{store}iconst_0\n{letter}aload\n{}", self.mix(Int))
            }
            5 | 7 if NUMBERS.contains(&kind) => {
                let letter = self.field_type(kind);
                if self.random.percent(40) {
                    return format!("putstatic {class} s{letter} {letter}\n");
                }
                let below = ["swap\n", "dup_x2\npop\n"][kind.slots() - 1];
                format!("{}{below}putfield {class} f{letter} {letter}\n", self.load(Object))
            }
            _ => self.mix(kind),
        }
    }

    pub(super) fn step(&mut self, stack: &mut Vec<Kind>) -> String {
        let (mnemonic, copied, skipped) = self.random.pick(&DUPLICATIONS);
        match (self.random.below(12), &stack[..]) {
            (0..=3, _) if let (Some(from), Some(to)) = (top(stack, copied), top(stack, copied + skipped)) => {
                let copy = stack[from..].to_vec();
                stack.splice(to..to, copy);
                format!("{mnemonic}\n")
            }
            (4, [.., below, above]) if below.slots() + above.slots() == 2 => {
                let last = stack.len() - 1;
                stack.swap(last - 1, last);
                "swap\n".into()
            }
            (5, _) => format!("iinc {} {}\n", self.local(Int), self.random.integer(16)),
            (6, &[.., kind]) => self.operate(kind, 1),
            (7, &[.., below, above]) if below == above && NUMBERS.contains(&above) => {
                stack.pop();
                format!("{}{}\n", above.prefix(), self.random.word("add sub mul"))
            }
            (7, &[.., kind]) => format!("{0}store {SCRATCH}\n{0}load {SCRATCH}\n", kind.prefix()),
            (8, &[.., kind]) => {
                stack.pop();
                self.consume(kind)
            }
            _ => {
                let kind = self.random.pick(&KINDS);
                stack.push(kind);
                self.value(kind, 2)
            }
        }
    }

    /// Turns one stack into another, keeping what they have in common.
    pub(super) fn adapt(&mut self, mut stack: Vec<Kind>, wanted: &[Kind]) -> String {
        let mut text = String::new();
        while !wanted.starts_with(&stack) {
            let kind = stack.pop().expect("an empty stack starts every other");
            text += &self.consume(kind);
        }
        text + &wanted[stack.len()..].iter().map(|&kind| self.value(kind, 1)).collect::<String>()
    }
}
