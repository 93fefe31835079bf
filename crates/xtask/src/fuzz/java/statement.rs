//! Statements. Jumps always stand under a condition, since `javac` refuses unreachable code.

use super::types::Type::{self, *};
use super::{Generator, SHORTEST};
use crate::fuzz::draft::optional;

impl Generator {
    pub(super) fn statements(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| optional(&self.statement(depth))).collect()
    }

    /// The inside of a pair of braces.
    pub(super) fn block(&mut self, depth: usize) -> String {
        let (outer, count) = (self.scope.len(), 1 + self.random.below(3));
        let text = self.statements(count, depth);
        self.scope.truncate(outer);
        text
    }

    fn statement(&mut self, depth: usize) -> String {
        self.cost += self.weight;
        let inner = depth.saturating_sub(1);
        match self.random.below(if depth == 0 { 14 } else { 28 }) {
            ..=3 | 6..=13 if let Some(text) = self.theme_statement() => text,
            0 | 1 => self.declaration(),
            2 | 3 => {
                let kind = self.primitive();
                kind.mix(&self.expression(kind, 3))
            }
            4 => self.jump(),
            5 => self.swap(),
            6 if let Some(call) = self.call_statement() => call,
            7 if self.random.percent(40) => self.array_statement(),
            14..=16 => format!("if ({}) {{\n{}}}\n", self.expression(Boolean, 2), self.block(inner)),
            17 | 18 => {
                let condition = self.expression(Boolean, 2);
                format!("if ({condition}) {{\n{}}} else {{\n{}}}\n", self.block(inner), self.block(inner))
            }
            19 => self.switch(inner),
            20 | 21 => self.try_statement(inner),
            22 => format!("synchronized ({}) {{\n{}}}\n", self.expression(Node, 1), self.block(inner)),
            23.. if let Some(text) = self.any_loop(inner) => text,
            _ => self.assignment(),
        }
    }

    pub(super) fn declaration(&mut self) -> String {
        let kind = self.any_type();
        let value = self.expression(kind, 2);
        format!("{kind} {} = {value};\n", self.declare("v", kind, false))
    }

    pub(super) fn assignment_operator(&mut self, kind: Type) -> &'static str {
        self.random.word(match kind {
            Boolean => "= ^= |= &=",
            Float | Double => "= = += -= *=",
            Node | Object | Array(_) => "=",
            _ => "= = = = += += += -= ^= ^= *= |= &= <<= >>= >>>=",
        })
    }

    fn assignment(&mut self) -> String {
        let kind = Some(self.any_type()).filter(|&kind| kind != Object).unwrap_or(Node);
        let (place, depth) = (self.place(kind, 1), 1 + self.random.below(3));
        // A null or a short array in a static field would end most later calls at once.
        let is_local = self.scope.iter().any(|variable| variable.name == place);
        let risk = if kind.is_primitive() || is_local { self.risk } else { std::mem::take(&mut self.risk) };
        let text = format!("{place} {} {};\n", self.assignment_operator(kind), self.expression(kind, depth));
        self.risk = risk;
        text
    }

    fn swap(&mut self) -> String {
        let kind = if self.random.percent(20) { Node } else { self.primitive() };
        let (first, second) = (self.variable(kind, true), self.variable(kind, true));
        format!("{kind} {0} = {first};\n{first} = {second};\n{second} = {0};\n", self.declare("v", kind, false))
    }

    fn call_statement(&mut self) -> Option<String> {
        let results: Vec<_> = self.methods.iter().map(|method| method.result).chain([Int]).collect();
        let kind = self.random.pick(&results);
        let call = self.call(kind, 2)?;
        Some(format!("{kind} {} = {call};\n", self.declare("v", kind, false)))
    }

    fn array_statement(&mut self) -> String {
        let kind = if self.random.percent(20) { Node } else { self.primitive() };
        let template = match kind {
            _ if self.risky() => "System.arraycopy($T, $I % 9, $T, $I & 7, $I % 40);\n".into(),
            Node if self.risky() => "((Object[]) $T)[$I & 7] = $Z ? $N : new Object();\n".into(),
            _ => format!("System.arraycopy($T, $I & 3, $T, $I & 3, {});\n", self.random.below(SHORTEST - 2)),
        };
        self.fill(&template, kind.array(), 0)
    }

    fn jump(&mut self) -> String {
        let jump = match self.random.below(6) {
            0..=3 if !self.loops.is_empty() => {
                format!("{} {}", self.random.word("break continue"), self.random.pick(&self.loops))
            }
            4 if self.risk > 0 => "throw new Fault()".into(),
            _ => format!("return {}", self.expression(self.result, 1)),
        };
        let rarely =
            if jump.starts_with(['b', 'c']) { "" } else { self.random.pick(&["late && ", "round % 5 == 4 && "]) };
        format!("if ({rarely}{}) {jump};\n", self.expression(Boolean, 2))
    }

    fn switch(&mut self, depth: usize) -> String {
        let dense = self.random.percent(65);
        let keys = self.random.switch_keys(dense);
        let selector = match self.random.below(4) {
            0 => "$I".into(),
            1 => format!("$I % 9 + {}", keys[0]),
            _ => format!("($I & 7) + {}", self.random.pick(&keys)),
        };
        let mut text = format!("switch ({}) {{\n", self.fill(&selector, Int, 1));
        for label in keys.iter().map(|key| format!("case {key}")).chain(["default".into()]) {
            let body = if self.random.percent(20) { String::new() } else { self.block(depth.saturating_sub(2)) };
            let ending = if self.random.percent(70) { "break;\n" } else { "" };
            text += &optional(&format!("{label}: {{\n{body}{ending}}}\n"));
        }
        text + "}\n"
    }

    fn try_statement(&mut self, depth: usize) -> String {
        let risk = self.risk;
        self.risk = 3 * risk + 8;
        let mut text = format!("try {{\n{}", self.block(depth));
        self.risk = risk;
        let finally = self.random.percent(30);
        let specific = "ArithmeticException IndexOutOfBoundsException NullPointerException ClassCastException Fault";
        let specific = self.random.percent(50).then(|| self.random.word(specific));
        let general = self.random.percent(if specific.is_some() || finally { 60 } else { 100 });
        for class in specific.into_iter().chain(general.then_some("RuntimeException")) {
            text += &format!("}} catch ({class} {}) {{\n{}", self.name("e"), self.block(depth.min(1)));
        }
        if finally {
            text += &format!("}} finally {{\n{}", self.block(depth.min(1)));
        }
        text + "}\n"
    }
}
