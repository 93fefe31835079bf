//! Programs for the partial evaluator: trees of closures over constant tables, whose loops and branches depend on any
//! mix of constants, arguments and mutable state. `java` runs them unspecialized.

use super::draft::{Draft, optional, part};
use super::random::Random;

const FRAME: &str = include_str!("Staged.java");

struct Writer {
    random: Random,
    /// The methods that make the leaves of the tree.
    leaves: Vec<String>,
    /// The loop counters in scope, and how many have been declared.
    counters: Vec<String>,
    declared: usize,
}

pub fn generate(class: &str, seed: u64) -> Draft {
    let mut writer = Writer { random: Random::new(seed), leaves: Vec::new(), counters: Vec::new(), declared: 0 };
    let tree = writer.function(1);
    let functions =
        format!("{}static Function make(Cell shared, int k) {{\nreturn {tree};\n}}", writer.leaves.concat());
    Draft(FRAME.replace("class Staged", &format!("class {class}")).replace("// functions", &functions))
}

impl Writer {
    fn function(&mut self, depth: usize) -> String {
        let children =
            |writer: &mut Self, count| (0..count).map(|_| writer.function(depth - 1)).collect::<Vec<_>>().join(", ");
        let text = match self.random.below(if depth == 0 { 1 } else { 4 }) {
            1 => format!("new Choice({})", children(self, 3)),
            2 => {
                let count = self.random.below(4);
                format!("new Chain(List.of({}))", children(self, count))
            }
            _ => self.leaf(),
        };
        part('f', "(data, x) -> x", &text)
    }

    fn leaf(&mut self) -> String {
        let (name, length) = (format!("leaf{}", self.leaves.len()), self.random.between(2, 9));
        let table: Vec<_> = (0..length).map(|_| self.random.between(-1, 6).to_string()).collect();
        let count = self.random.between(1, 9);
        let mut instruction = |_| {
            let opcode = self.random.word("0 0 1 2 3 4 5 5 6 6 7 8");
            format!("{opcode}, {}, {}", self.random.below(4), self.random.between(0, count))
        };
        let code: Vec<_> = (0..count).map(&mut instruction).collect();
        let (table, code, body) = (table.join(", "), code.join(", "), self.block(2));
        self.leaves.push(format!(
            "static Function {name}(Cell shared, int k) {{\n\
             ConstInts table = ConstInts.of({table}), code = ConstInts.of({code});\n\
             return (data, x) -> {{\n\
             int a = 0, b = k;\nint[] fresh = new int[4];\nCell cell = new Cell(), other = cell;\n{body}\
             return a + 3 * b + 5 * cell.value + 7 * other.value + fresh[0] + 11 * fresh[3];\n}};\n}}\n"
        ));
        format!("{name}(shared, k)")
    }

    fn block(&mut self, depth: usize) -> String {
        (0..self.random.between(1, 3)).map(|_| optional(&self.statement(depth))).collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let (value, other) = (self.expression(2), self.expression(1));
        match self.random.below(if depth == 0 { 8 } else { 18 }) {
            0..=2 => format!(
                "{} {} {value};\n",
                self.random.word("a a b cell.value other.value shared.value"),
                self.random.word("= += ^=")
            ),
            3 => format!("fresh[{other} & 3] = {value};\n"),
            4 => format!("data[{other}] = {value};\n"),
            5 => self
                .random
                .pick(&["other = new Cell();\n", "other = cell;\n", "other = shared;\n", "leaked = cell;\n"])
                .into(),
            6 if !self.counters.is_empty() => {
                format!("if ({value} > {other}) {};\n", self.random.word("break continue"))
            }
            6 | 7 => format!("if ({value} == {other}) return {};\n", self.expression(1)),
            8..=10 => {
                format!("if ({value} < {other}) {{\n{}}} else {{\n{}}}\n", self.block(depth - 1), self.block(depth - 1))
            }
            11 => {
                format!("try {{\n{}}} catch (RuntimeException e{depth}) {{\nb = note(a);\n}}\n", self.block(depth - 1))
            }
            _ => self.repetition(depth - 1),
        }
    }

    /// Each loop ends, whatever its body does to the other variables.
    fn repetition(&mut self, depth: usize) -> String {
        self.declared += 1;
        let (i, bound) =
            (format!("i{}", self.declared), self.random.pick(&["table.length()", "k", "3", "(x & 3)", "70"]));
        let (head, counter) = match self.random.below(7) {
            0 => (format!("for (int {i} = k + 9; {i} > 0; {i} >>= 1)"), i),
            1 => (format!("for (int {i} = 0; {i} < table.length(); {i} += {} > 1 ? 1 : 2)", self.expression(1)), i),
            2 => (format!("for (Cell {i} = new Cell(); {i}.next() < {bound}; )"), format!("{i}.value")),
            3 => (format!("for (int {i} = 0, n{i} = x & 7; {i} < 3 && n{i}-- > 0; {i} = ({i} + 1) % 3)"), i),
            _ => (format!("for (int {i} = 0; {i} < {bound}; {i}++)"), i),
        };
        self.counters.push(counter);
        let body = self.block(depth);
        self.counters.pop();
        format!("{head} {{\n{body}}}\n")
    }

    fn atom(&mut self) -> String {
        match self.random.below(6) {
            0..=2 if !self.counters.is_empty() => self.random.pick(&self.counters),
            3 => self.random.below(5).to_string(),
            _ => self.random.word("a b k x x cell.value other.value shared.value").into(),
        }
    }

    fn expression(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self.atom();
        }
        let (x, y) = (self.expression(depth - 1), self.expression(depth - 1));
        let text = match self.random.below(20) {
            0..=3 => format!("table.get(({x} & 63) % table.length())"),
            4 => format!("table.get({x} & 3)"),
            5 | 6 => format!("data[(x & 3) + ({x} & 15)]"),
            7 => format!("fresh[{x} & 3]"),
            8 => format!("note({x})"),
            9 => format!("power({x}, {y} & 3)"),
            10 => format!("interpret(code, data, {x})"),
            11 => format!("({x} {} ({y} + 1))", self.random.word("/ %")),
            12 => format!("({x} > 1 ? {y} : 2)"),
            13 => format!("\"staged\".charAt({x} & 3)"),
            14 => "cell.next()".into(),
            _ => format!("({x} {} {y})", self.random.word("+ - * ^ &")),
        };
        part('i', "1", &text)
    }
}
