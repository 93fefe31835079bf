//! Loops: counted in every direction and near overflow, over arrays that may alias, and not counted at all.

use super::types::Type::{self, *};
use super::{Generator, LONGEST};
use crate::fuzz::draft::optional;

impl Generator {
    pub(super) fn any_loop(&mut self, depth: usize) -> Option<String> {
        let trips = self.random.pick(&[1, 2, 3, 4, 5, 8, 9, 17, 33, 100, 300]);
        let over_array = self.random.percent(45) && self.affords(LONGEST * 2);
        let trips = if over_array { LONGEST / 2 } else { trips };
        if !self.affords(trips * 4) {
            return None;
        }
        let (outer, weight, label) = (self.scope.len(), self.weight, self.name("loop"));
        let (head, first, tail) = if over_array { self.array_loop() } else { self.counted_loop(trips as i64) };
        self.weight *= trips;
        self.loops.push(label.clone());
        let rest = if over_array && self.random.percent(50) { String::new() } else { self.block(depth) };
        self.cost += self.weight;
        self.loops.pop();
        self.scope.truncate(outer);
        self.weight = weight;
        Some(format!("{} {{\n{first}{rest}}}{tail}\n", head.replace('@', &format!("{label}: "))))
    }

    /// The head, with `@` where its label goes; the first statements; and what follows the closing brace.
    fn counted_loop(&mut self, trips: i64) -> (String, String, String) {
        let step = self.random.pick(&[1, 1, 1, 2, 3, 7, 1 << 20]);
        let span = trips * step;
        let any = self.expression(Int, 1);
        let kind = self.random.pick(&[Int, Int, Int, Int, Int, Long, Short]);
        let i = self.declare("i", kind, true);
        let start = self.random.pick(&[0, 0, 0, 1, -3, i64::from(i32::MIN) + step, i64::from(i32::MAX) - span - step]);
        let end = start + span;
        let head = match (kind, self.random.below(9)) {
            (Short, _) => format!("@for (short {i} = 32765; {i} != (short) {}; {i}++)", 32765 + trips),
            (Long, 0..=3) => format!("@for (long {i} = {any}, {i}End = {i} + {span}; {i} < {i}End; {i} += {step})"),
            (_, 0) => format!("@for ({kind} {i} = {end}; {i} > {start}; {i} -= {step})"),
            (_, 1) => format!("@for ({kind} {i} = {any} % {trips}; {i} >= 0; {i}--)"),
            (_, 2) => format!("@for ({kind} {i} = {start}; {i} <= {end}; {i} += {step})"),
            (_, 3) => format!("@for ({kind} {i} = {any}, {i}End = {i} + {span}; {i} != {i}End; {i} += {step})"),
            (_, 4) => format!("@for ({kind} {i} = 0, {i}End = {any} % {trips}; {i} < {i}End; {i}++)"),
            // This one ends by overflow.
            (Int, 5) => format!("@for (int {i} = {}; {i} > 0; {i} += {step})", i64::from(i32::MAX) - span),
            (_, 6) => return (format!("{kind} {i} = 0;\n@do"), String::new(), format!(" while (++{i} < {trips});")),
            (_, 7) => format!("{kind} {i} = {trips};\n@while ({i}-- > 0)"),
            _ => format!("@for ({kind} {i} = {start}; {i} < {end}; {i} += {step})"),
        };
        (head, String::new(), String::new())
    }

    fn array_loop(&mut self) -> (String, String, String) {
        let kind = self.primitive();
        let mut head = String::new();
        let arrays = [(); 3].map(|()| {
            let (value, name) = (self.variable(kind.array(), false), self.name("a"));
            head += &format!("{kind}[] {name} = {value};\n");
            name
        });
        let [a, b, c] = &arrays;
        let limit = match self.random.below(3) {
            _ if self.risky() => self.fill(&format!("$I % {LONGEST}"), Int, 1),
            0 if self.risk > 0 => format!("{a}.length"),
            _ => format!("Math.min({a}.length, Math.min({b}.length, {c}.length))"),
        };
        let margin = self.random.pick(&[0, 0, 1, 2, 4]);
        let step = self.random.pick(&[1, 1, 1, 1, 2, 3]);
        let i = self.declare("i", Int, true);
        head += &match self.random.below(5) {
            0 => format!("@for (int {i} = {limit} - {}; {i} >= {margin}; {i} -= {step})", margin + 1),
            1 => format!("@for (int {i} = {margin}, {i}End = {limit} - {margin}; {i} <= {i}End - 1; {i} += {step})"),
            _ => format!("@for (int {i} = {margin}, {i}End = {limit} - {margin}; {i} < {i}End; {i} += {step})"),
        };
        let first = (0..=self.random.below(3)).map(|_| optional(&self.lane_statement(kind, &arrays, &i, margin)));
        (head, first.collect(), String::new())
    }

    /// A statement of the kind that a vectorizer looks for.
    fn lane_statement(&mut self, kind: Type, arrays: &[String], counter: &str, margin: i64) -> String {
        let [target, left, right] = [(); 3].map(|()| {
            let reach = margin + i64::from(self.risky());
            format!("{}[{counter} + {}]", self.random.pick(arrays), self.random.between(-reach, reach))
        });
        let operator = self.random.word(match kind {
            Boolean => "& | ^",
            Float | Double => "+ - * /",
            _ => "+ - * & | ^ << >> >>>",
        });
        let other = if self.random.percent(60) { right } else { self.expression(kind, 1) };
        let value = format!("({kind}) ({left} {operator} {other})");
        match self.random.below(6) {
            0 | 1 => format!("{} {} {value};\n", self.variable(kind, true), self.assignment_operator(kind)),
            2 if kind != Boolean => format!("if ({left} > {}) {target} = {value};\n", self.expression(kind, 0)),
            _ => format!("{target} {} {value};\n", self.assignment_operator(kind)),
        }
    }
}
