//! Random Java programs.
//!
//! A program always ends, needs no booted class library, and returns a hash of all that it computed. Its methods are
//! called in rounds; in the last quarter some branches turn, and a new subclass appears.

mod expression;
mod loops;
mod statement;
mod themes;
mod types;

use self::themes::{THEMES, Theme};
use self::types::{CLASSES, PRIMITIVES, Type};
use super::draft::{Draft, optional, part};
use super::random::Random;

/// Roughly how many statements a program executes, and one call of a method at most.
const PROGRAM_COST: usize = 600_000;
const METHOD_COST: usize = 6_000;
const LEAF_COST: usize = 40;
/// No array is shorter or longer than these.
const SHORTEST: usize = 8;
const LONGEST: usize = 71;

#[derive(Clone)]
struct Variable {
    name: String,
    kind: Type,
    /// A loop's counter is never assigned.
    counter: bool,
}

#[derive(Clone)]
struct Method {
    name: String,
    parameters: Vec<Type>,
    result: Type,
    cost: usize,
}

struct Generator {
    random: Random,
    theme: Theme,
    /// The types that this program favours: with few of them, values meet more often.
    favourites: Vec<Type>,
    /// The percentage of operations that are left free to throw.
    risk: usize,
    methods: Vec<Method>,
    names: usize,
    scope: Vec<Variable>,
    /// The labels of the enclosing loops.
    loops: Vec<String>,
    result: Type,
    /// Virtual methods are leaves, so that nothing recurses without a bound.
    leaf: bool,
    /// How often the current place runs in one call, and the cost of the method so far.
    weight: usize,
    cost: usize,
}

pub fn generate(class: &str, seed: u64) -> Draft {
    let mut random = Random::new(seed);
    let mut favourites = vec![Type::Int];
    favourites.extend((0..=random.below(4)).map(|_| random.pick(&PRIMITIVES)));
    let risk = random.pick(&[0, 1, 3, 10]);
    let mut generator = Generator {
        theme: random.pick(&THEMES),
        random,
        favourites,
        risk,
        methods: Vec::new(),
        names: 0,
        scope: Vec::new(),
        loops: Vec::new(),
        result: Type::Int,
        leaf: true,
        weight: 1,
        cost: 0,
    };
    let classes = generator.classes();
    generator.leaf = false;
    let methods: String = (0..generator.random.between(2, 5)).map(|_| generator.static_method()).collect();
    let (state, run) = (generator.state(), generator.run());
    Draft(format!("public final class {class} {{\n{state}{classes}{methods}{run}}}\n"))
}

impl Generator {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn primitive(&mut self) -> Type {
        if self.random.percent(85) { self.random.pick(&self.favourites) } else { self.random.pick(&PRIMITIVES) }
    }

    fn any_type(&mut self) -> Type {
        match self.random.below(10) {
            0 | 1 => Type::Node,
            2 => self.primitive().array(),
            3 if self.random.percent(40) => self.random.pick(&[Type::Object, Type::Node.array()]),
            _ => self.primitive(),
        }
    }

    fn declare(&mut self, prefix: &str, kind: Type, counter: bool) -> String {
        let name = self.name(prefix);
        self.scope.push(Variable { name: name.clone(), kind, counter });
        name
    }

    fn risky(&mut self) -> bool {
        self.random.percent(self.risk)
    }

    /// Whether the method can afford something of this cost here.
    fn affords(&self, cost: usize) -> bool {
        self.cost + self.weight * cost <= if self.leaf { LEAF_COST } else { METHOD_COST }
    }

    /// Static fields of every type, and the methods that fill and hash them.
    fn state(&mut self) -> String {
        let mut text = "static long hash;\nstatic void mix(long value) {\n".to_owned();
        text += "hash = (hash ^ value) * 0x9E3779B97F4A7C15L + 1;\nhash ^= hash >>> 29;\n}\n";
        text += &optional("static int round;\n");
        text += &optional("static int depth;\n");
        text += &optional("static boolean late;\n");
        text += &optional("static Node node = new Left();\n");
        text += &optional("static Node[] nodes = {node, new Node(), new Right(), node, node, node, node, node};\n");
        for kind in PRIMITIVES {
            let volatile = if self.random.percent(5) { "volatile " } else { "" };
            text += &optional(&format!("static {volatile}{kind} {} = {};\n", kind.field(), self.literal(kind)));
            // Initialized at first use, which may be late, with an effect whose time shows.
            let lazy = format!("static final {kind} VALUE = {};\nstatic {{\nmix(integer++);\n}}\n", kind.field());
            text += &optional(&format!("static final class Lazy{kind:?} {{\n{lazy}}}\n"));
            for name in kind.array().statics() {
                let length = self.random.between(SHORTEST as i64, LONGEST as i64);
                let elements: Vec<_> = (0..length).map(|_| self.literal(kind)).collect();
                let elements = part('=', &format!("new {kind}[{length}]"), &format!("{{{}}}", elements.join(", ")));
                text += &optional(&format!("static {kind}[] {name} = {elements};\n"));
            }
        }
        text
    }

    fn classes(&mut self) -> String {
        let mut text = optional("interface Shape {\nint area(int x);\n}\n");
        text += &optional("static final class Fault extends RuntimeException {}\n");
        for (class, parent) in CLASSES {
            let mut members = String::new();
            if class == "Node" {
                members += &optional("Node next = this;\n");
                members.extend(PRIMITIVES.map(|kind| optional(&format!("{kind} {}Of;\n", kind.field()))));
                members += &optional("Node with(int x, Node n) {\nintegerOf = x;\nnext = n;\nreturn this;\n}\n");
            }
            for (name, kind) in [("area", Type::Int), ("weigh", Type::Double)] {
                if class == "Node" || self.random.percent(75) {
                    self.scope = vec![Variable { name: "((Node) this)".into(), kind: Type::Node, counter: true }];
                    members += &self.method("public", name, &[kind], kind);
                }
            }
            if class == "Late" {
                // As an Object, so that verifying the caller does not load the class.
                members += &optional("static Object create() {\nreturn new Late();\n}\n");
            }
            text += &optional(&format!("static class {class} {parent} {{\n{members}}}\n"));
        }
        text
    }

    fn static_method(&mut self) -> String {
        let most = self.random.pick(&[3, 3, 5, 16]);
        let parameters: Vec<_> = (0..self.random.between(1, most)).map(|_| self.any_type()).collect();
        let (name, result) = (self.name("method"), self.any_type());
        let text = self.method("static", &name, &parameters, result);
        self.methods.push(Method { name, parameters, result, cost: self.cost + 1 });
        text
    }

    fn method(&mut self, modifier: &str, name: &str, parameters: &[Type], result: Type) -> String {
        (self.result, self.cost) = (result, 0);
        let list: Vec<_> =
            parameters.iter().map(|&kind| format!("{kind} {}", self.declare("p", kind, false))).collect();
        let (locals, statements, depth) =
            if self.leaf { (0, 2, 1) } else { (self.random.pick(&[2, 4, 6, 20]), self.random.pick(&[2, 4, 7]), 4) };
        let mut body: String = (0..locals).map(|_| optional(&self.declaration())).collect();
        if !self.leaf {
            body.extend(self.theme_locals().iter().map(|declaration| optional(declaration)));
        }
        body += &self.statements(statements, depth);
        if !self.leaf && self.random.percent(20) && self.affords(3 * self.cost) {
            let arguments: Vec<_> = parameters.iter().map(|&kind| self.expression(kind, 0)).collect();
            let call = result.mix(&format!("{name}({})", arguments.join(", ")));
            body += &optional(&format!("if (depth < 3) {{\ndepth++;\ntry {{\n{call}}} finally {{\ndepth--;\n}}\n}}\n"));
            self.cost *= 4;
        }
        for Variable { name, kind, .. } in self.scope.clone() {
            if !self.leaf && kind.element().is_none() && self.random.percent(if kind.is_primitive() { 80 } else { 30 })
            {
                body += &optional(&kind.mix(&name));
            }
        }
        let value = self.expression(result, 2);
        self.scope.clear();
        let lock = if self.random.percent(5) { " synchronized" } else { "" };
        optional(&format!("{modifier}{lock} {result} {name}({}) {{\n{body}return {value};\n}}\n", list.join(", ")))
    }

    fn run(&mut self) -> String {
        self.leaf = true;
        let mut calls = String::new();
        for method in self.methods.clone() {
            let arguments: Vec<_> = method.parameters.iter().map(|&kind| self.argument(kind)).collect();
            let call = method.result.mix(&format!("{}({})", method.name, arguments.join(", ")));
            let handler = "mix(e instanceof NullPointerException ? 1 : e instanceof ArithmeticException ? 2 : \
                           e instanceof IndexOutOfBoundsException ? 3 : 4);";
            calls += &optional(&format!("try {{\n{call}}} catch (RuntimeException e) {{\n{handler}\n}}\n"));
        }
        let rounds = (PROGRAM_COST / self.methods.iter().map(|method| method.cost).sum::<usize>()).clamp(40, 4000);
        let turn = optional("late = true;\n") + &optional("nodes[3] = node = (Node) Late.create();\n");
        let turn = optional(&format!("if (r == {}) {{\n{turn}}}\n", rounds * 3 / 4));
        let (mut sums, mut elements) = (String::new(), String::new());
        for kind in PRIMITIVES {
            sums += &optional(&kind.mix(kind.field()));
            elements += &optional(&kind.mix(&format!("nodes[i & 7].{}Of", kind.field())));
            for array in kind.array().statics() {
                elements += &optional(&kind.mix(&format!("{array}[i % {array}.length]")));
            }
        }
        sums += &optional(&format!("for (int i = 0; i < {LONGEST}; i++) {{\n{elements}}}\n"));
        let round = optional("round = r;\n");
        let rounds = part('#', "1", &rounds.to_string());
        format!(
            "static void digest() {{\n{sums}}}\npublic static long run() {{\n\
             for (int r = 0; r < {rounds}; r++) {{\n{round}{turn}{calls}}}\ndigest();\nreturn hash;\n}}\n"
        )
    }

    /// An argument that changes from round to round.
    fn argument(&mut self, kind: Type) -> String {
        let text = match kind {
            _ if self.random.percent(20) => return self.expression(kind, 1),
            Type::Int if self.random.percent(50) => format!("r % {}", self.random.pick(&[3, 8, 11, 70])),
            Type::Node | Type::Object => format!("nodes[r & {}]", self.random.pick(&[0, 1, 3])),
            Type::Array(_) => {
                let (first, second) = (self.random.pick(&kind.statics()), self.random.pick(&kind.statics()));
                format!("({} ? {first} : {second})", self.random.pick(&["late", "r % 3 == 0"]))
            }
            _ => format!("{}[r % {SHORTEST}]", self.random.pick(&kind.array().statics())),
        };
        part(kind.sort(), &kind.simplest(), &text)
    }
}
