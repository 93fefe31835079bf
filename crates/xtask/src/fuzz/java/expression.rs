//! Expressions. Each has exactly the type asked for, and binds as tightly as a name does.

use super::types::PRIMITIVES;
use super::types::Type::{self, *};
use super::{Generator, LEAF_COST, LONGEST, SHORTEST};
use crate::fuzz::draft::part;

impl Generator {
    pub(super) fn expression(&mut self, kind: Type, depth: usize) -> String {
        let text = if depth == 0 || self.random.percent(12) { self.atom(kind) } else { self.compound(kind, depth - 1) };
        let simplest = kind.simplest();
        if text.len() <= simplest.len() { text } else { part(kind.sort(), &simplest, &text) }
    }

    /// Replaces each `$` and type letter by an expression; `T` is the type given, and `=` repeats the last one.
    pub(super) fn fill(&mut self, template: &str, kind: Type, depth: usize) -> String {
        let mut pieces = template.split('$');
        let (mut text, mut last) = (pieces.next().unwrap_or_default().to_owned(), String::new());
        for piece in pieces {
            last = match piece.as_bytes()[0] {
                b'=' => last,
                b'K' => self.literal(kind),
                b'T' => self.expression(kind, depth),
                b'Z' => self.expression(Boolean, depth),
                b'I' => self.expression(Int, depth),
                b'J' => self.expression(Long, depth),
                b'F' => self.expression(Float, depth),
                b'D' => self.expression(Double, depth),
                b'N' => self.expression(Node, depth),
                b'O' => self.expression(Object, depth),
                letter => unreachable!("no template has ${}", char::from(letter)),
            };
            text = text + &last + &piece[1..];
        }
        text
    }

    /// Fills one of several templates, which have `;` between them.
    fn one_of(&mut self, templates: &str, kind: Type, depth: usize) -> String {
        let template = self.random.pick(&templates.split(';').collect::<Vec<_>>());
        self.fill(template.trim(), kind, depth)
    }

    pub(super) fn literal(&mut self, kind: Type) -> String {
        let text = match kind {
            Boolean => return self.random.percent(50).to_string(),
            Byte => format!("(byte) {}", self.random.integer(8)),
            Char | Short => format!("({kind}) {}", self.random.integer(16)),
            Int => self.random.integer(32).to_string(),
            Long => format!("{}L", self.random.integer(64)),
            Float => format!("{:?}f", self.random.real() as f32),
            _ => format!("{:?}d", self.random.real()),
        };
        let text = text.replace("NaN", "0f / 0").replace("inf", "1f / 0");
        if text.starts_with('-') || text.contains(' ') { format!("({text})") } else { text }
    }

    /// A variable of this type, more likely a recent one.
    pub(super) fn variable(&mut self, kind: Type, assignable: bool) -> String {
        let fits = self.scope.iter().filter(|variable| variable.kind == kind && !(assignable && variable.counter));
        let names: Vec<_> = fits.map(|variable| &variable.name).collect();
        if names.is_empty() || self.random.percent(10) {
            let name = self.random.pick(&kind.statics());
            return if kind == Object && !assignable { format!("((Object) {name})") } else { name };
        }
        names[self.random.below(names.len()).max(self.random.below(names.len()))].clone()
    }

    fn atom(&mut self, kind: Type) -> String {
        if kind.is_primitive() && self.random.percent(if kind == Boolean { 5 } else { 28 }) {
            return self.literal(kind);
        }
        if kind.is_primitive() && self.random.percent(2) {
            return format!("Lazy{kind:?}.VALUE");
        }
        self.variable(kind, false)
    }

    /// A variable, field or array element that may be assigned.
    pub(super) fn place(&mut self, kind: Type, depth: usize) -> String {
        match (self.random.below(10), kind) {
            (0..=1, Node) => self.fill("$N.next", kind, depth),
            (0..=1, _) if kind.is_primitive() => format!("{}.{}Of", self.expression(Node, depth), kind.field()),
            (2..=4, _) if kind.is_primitive() || kind == Node => self.element(kind, depth),
            _ => self.variable(kind, true),
        }
    }

    pub(super) fn element(&mut self, kind: Type, depth: usize) -> String {
        let array = self.variable(kind.array(), false);
        let counters: Vec<_> =
            self.scope.iter().filter(|v| v.counter && v.kind == Int).map(|v| v.name.clone()).collect();
        let base =
            if counters.is_empty() || self.random.percent(30) { "$I".into() } else { self.random.pick(&counters) };
        let index = match self.random.below(6) {
            _ if self.risky() => {
                format!("{base}{}", self.random.pick(&["", "", " + 1", " - 1", " * 2", " % 9", " & 15"]))
            }
            0 | 1 => self.random.below(SHORTEST).to_string(),
            2 | 3 => format!("{base} & {}", SHORTEST - 1),
            4 => format!("({base} >>> 1) % {array}.length"),
            _ => format!("{array}.length - 1 - ({base} >>> 29)"),
        };
        format!("{array}[{}]", self.fill(&index, Int, depth))
    }

    fn compound(&mut self, kind: Type, depth: usize) -> String {
        match self.random.below(24) {
            0 | 1 => self.fill("($Z ? $T : $T)", kind, depth),
            2..=5 if kind != Object => self.place(kind, depth),
            6 if kind.is_primitive() => format!("({} = {})", self.place(kind, 0), self.expression(kind, depth)),
            7 if kind.is_primitive() && kind != Boolean => {
                format!("({}{})", self.place(kind, 0), self.random.word("++ --"))
            }
            8 | 9 if let Some(call) = self.call(kind, depth) => call,
            10..=12 if kind.is_primitive() && kind != Boolean => {
                let source = self.random.pick(&PRIMITIVES[1..]);
                format!("(({kind}) {})", self.expression(source, depth))
            }
            _ => self.operation(kind, depth),
        }
    }

    pub(super) fn call(&mut self, kind: Type, depth: usize) -> Option<String> {
        if self.leaf {
            return None;
        }
        if matches!(kind, Int | Double) && self.random.percent(50) && self.affords(LEAF_COST / 4) {
            self.cost += self.weight * LEAF_COST / 4;
            let calls = if kind == Int { "$N.area($I); ((Shape) $N).area($I)" } else { "$N.weigh($D)" };
            return Some(self.one_of(calls, kind, depth));
        }
        let fitting: Vec<_> =
            self.methods.iter().filter(|m| m.result == kind && self.affords(m.cost)).cloned().collect();
        let method = (!fitting.is_empty()).then(|| self.random.pick(&fitting))?;
        self.cost += self.weight * method.cost;
        let arguments: Vec<_> = method.parameters.iter().map(|&kind| self.expression(kind, depth.min(1))).collect();
        Some(format!("{}({})", method.name, arguments.join(", ")))
    }

    fn operation(&mut self, kind: Type, depth: usize) -> String {
        let templates = match kind {
            Boolean if self.random.percent(65) => return self.comparison(depth),
            Boolean => {
                "(!$Z); ($Z && $Z); ($Z || $Z); ($Z && $Z); ($Z & $Z); ($Z | $Z); ($Z ^ $Z); ($Z == $Z); late; (!late);
                 (late && $Z); (round % 37 == 36); ($O instanceof Left); ($O instanceof Shape); ($O instanceof int[]);
                 ($N instanceof Right); ($N == $N); ($O != $O); ($O == null); ($N.getClass() == Left.class)"
            }
            Byte | Char | Short => return format!("(({kind}) {})", self.operation(Int, depth)),
            Int | Long if self.risky() => "($T / $T); ($T % $T); ($T / $K); Math.addExact($T, $T); Math.floorMod($T, $T)",
            Int | Long if self.random.percent(88) => INTEGER_OPERATIONS,
            Int if self.random.percent(25) => {
                let array = self.primitive().array();
                return format!("{}.length", self.expression(array, depth));
            }
            Int => {
                "Integer.bitCount($I); Integer.numberOfLeadingZeros($I); Integer.numberOfTrailingZeros($I);
                 Integer.reverseBytes($I); Integer.rotateLeft($I, $I); Integer.rotateRight($I, $K); Long.bitCount($J);
                 Long.numberOfLeadingZeros($J); Long.numberOfTrailingZeros($J); Long.compare($J, $J); round;
                 Integer.compareUnsigned($I, $I); Integer.signum($I); Float.floatToIntBits($F); Double.compare($D, $D);
                 ((int) ($J >>> 32)); ($Z ? 1 : 0); ($I & 0xff); ($I << 24 >> 24)"
            }
            Long => {
                "Long.reverseBytes($J); Long.rotateLeft($J, $I); Long.rotateRight($J, 7); Math.multiplyHigh($J, $J);
                 Double.doubleToLongBits($D); ($I & 0xffffffffL); ((long) $I * $I); ((long) $I << 32 | $I); Math.round($D)"
            }
            Float if self.random.percent(12) => "((float) Math.sqrt($F)); Float.intBitsToFloat($I)",
            Double if self.random.percent(18) => {
                "Math.sqrt($D); Math.floor($D); Math.ceil($D); Math.rint($D); Double.longBitsToDouble($J)"
            }
            Float | Double => {
                "($T + $T); ($T + $T); ($T - $T); ($T * $T); ($T / $T); ($T / $K); ($T * $K); ($K - $T); ($T % $T); (-$T);
                 ($T - $=); Math.abs($T); Math.min($T, $T); Math.max($T, $T); ($T < $T ? $= : $T)"
            }
            Node if self.risky() => "((Node) $O); ((Node) (Left) $N); ($Z && late ? null : $N)",
            Node => "new Node(); new Left().with($I, $N); new Right().with($I, $N); new Node().with($I, $N); $N.next",
            Object if self.random.percent(70) => "((Object) $N); ((Object) $N); ((Object) null); new Object()",
            Object => {
                let array = self.primitive().array();
                return format!("((Object) {})", self.expression(array, depth));
            }
            Array(&element) => return self.new_array(element, depth),
        };
        self.one_of(templates, kind, depth)
    }

    fn comparison(&mut self, depth: usize) -> String {
        let kind = Some(self.primitive()).filter(|&kind| kind != Boolean).unwrap_or(Int);
        let shapes = if kind.is_real() { "$T@$T; $T@$K; $T@$=" } else { "$T@$T; $T@$K; $T@0; ($T & $K)@0; $T + $K@$T" };
        let relation = format!(" {} ", self.random.word("< <= > >= == !="));
        format!("({})", self.one_of(&shapes.replace('@', &relation), kind, depth))
    }

    fn new_array(&mut self, element: Type, depth: usize) -> String {
        self.cost += self.weight * 4;
        let template = match self.random.below(5) {
            0 => format!("{}.clone()", self.expression(element.array(), depth)),
            _ if element == Node => "(new Node[] {$N, node, $N, node, node, node, node, node})".into(),
            _ if self.risky() => format!("(new {element}[$I % {LONGEST}])"),
            1 => format!("(new {element}[] {{$T, $T, $K, $K, $K, $K, $K, $T}})"),
            2 => format!("(new {element}[{SHORTEST} + ($I & {})])", LONGEST - SHORTEST),
            3 => format!("(new {element}[2][{SHORTEST}])[$I & 1]"),
            _ => format!("(new {element}[{SHORTEST}])"),
        };
        self.fill(&template, element, depth.min(1))
    }
}

/// With the shapes that algebraic rules look for.
const INTEGER_OPERATIONS: &str = "($T + $T); ($T + $T); ($T - $T); ($T * $T); ($T & $T); ($T | $T); ($T ^ $T); (-$T); (~$T);
    ($T + $K); ($K - $T); ($T * $K); ($T & $K); ($T | $K); ($T ^ $K); ($T << $I); ($T >> $I); ($T >>> $I); ($T << $K);
    ($T >> $K); ($T >>> $K); ($T << $K >>> $=); ($T << $K >> $K); ($T >>> $K << $=); ($T >> $K >> $K); ($T / ($T | 1));
    ($T % ($T | 1)); ($T / ($K | 1)); ($T % ($K | 1)); ($T / ($K << 1 | 2)); ($T / (1 << $K)); ($T % (1 << $K));
    ($T + $K + $K); ($T + $T - $=); ($T - $= + $T); ($T ^ $T ^ $=); ($T & $K & $K); (($T + $K) * $K); ($T + $T * 4 + $K);
    ($T << 7 | $= >>> -7); Math.min($T, $T); Math.max($T, $K); Math.abs($T); ($T < $T ? $= : $T); ($T < 0 ? -$= : $=)";
