//! Random loops over arrays, most of which can be vectorized.
//!
//! Each kernel is called with many lengths and offsets, on arrays that are sometimes the same one, and in late rounds
//! with indices that leave them. The result is a hash of all arrays, results and exceptions.

use super::draft::{Draft, optional, part};
use super::random::Random;

const KINDS: [&str; 7] = ["byte", "short", "char", "int", "long", "float", "double"];
const INDICES: &str = "i i i i i i i i i+p i+q i+1 i-1 i+40 j j+p start";
const KERNELS: usize = 8;
const ROUNDS: usize = 48;
/// Room on both sides for every offset.
const MARGIN: usize = 80;

struct Generator {
    random: Random,
    /// The element types of the arrays `a`, `b` and `c`.
    kinds: [&'static str; 3],
    /// The indices to choose from.
    indices: &'static str,
}

pub fn generate(class: &str, seed: u64) -> Draft {
    let mut generator = Generator { random: Random::new(seed), kinds: ["int"; 3], indices: INDICES };
    let longest = generator.random.pick(&[40, 150, 150, 700, 4000]);
    let mut text = format!("public final class {class} {{\nstatic long hash, seed;\n{SUPPORT}");
    let mut calls = String::new();
    for kind in KINDS {
        let (length, scale) = (longest + 2 * MARGIN, if is_real(kind) { "real()" } else { "integer()" });
        let bits = if is_real(kind) { "Double.doubleToLongBits(x)" } else { "x" };
        text += &format!(
            "static {kind}[][] {kind}s = new {kind}[3][{length}];\n\
             static {kind}[] fresh({kind}[][] all) {{\n{kind}[] one = all[(int) (next() >>> 40) % 3];\n\
             for (int i = 0; i < one.length; i++) one[i] = ({kind}) {scale};\nreturn one;\n}}\n\
             static void mix({kind}[] all) {{\nfor ({kind} x : all) mix({bits});\n}}\n"
        );
    }
    for number in 0..KERNELS {
        text += &optional(&generator.kernel(number));
        let [a, b, c] = generator.kinds;
        calls += &optional(&format!(
            "{{\n{a}[] a = fresh({a}s);\n{b}[] b = fresh({b}s);\n{c}[] c = fresh({c}s);\ntry {{\n\
             mix(kernel{number}(a, b, c, {MARGIN}, end, p, q, (int) integer()));\n\
             }} catch (RuntimeException e) {{\nmix(-1);\n}}\nmix(a);\nmix(b);\nmix(c);\n}}\n"
        ));
    }
    Draft(format!(
        "{text}public static long run() {{\nfor (int round = 0; round < {ROUNDS}; round++) {{\n\
         int end = {MARGIN} + (int) (next() >>> 40) % {longest};\n\
         if (round > {ROUNDS} - 5) end = {longest} + 2 * {MARGIN} - round % 4 * 9;\n\
         int p = (int) (next() >> 58), q = round % 3 == 0 ? p : (int) (next() >> 58);\n{calls}}}\nreturn hash;\n}}\n}}\n"
    ))
}

const SUPPORT: &str = "static void mix(long value) {
hash = (hash ^ value) * 0x9E3779B97F4A7C15L + 1;
hash ^= hash >>> 29;
}
static long next() {
return seed = seed * 6364136223846793005L + 1442695040888963407L;
}
static long integer() {
long bits = next(), sort = bits >>> 61;
return sort < 2 ? (bits >>> 20 & 1 | -2) + 1 << (8 << (bits >>> 30 & 3)) - 1 ^ bits << 9 >> 63 : bits << 3 >> (bits >>> 24);
}
static double real() {
long bits = next() >>> 55;
return bits == 0 ? Double.NaN : bits < 9 ? -0.0 : bits < 12 ? 1e300 : integer() / 4.0;
}
";

fn is_real(kind: &str) -> bool {
    matches!(kind, "float" | "double")
}

impl Generator {
    fn kernel(&mut self, number: usize) -> String {
        let first = self.random.pick(&KINDS);
        self.kinds = [(); 3].map(|()| if self.random.percent(70) { first } else { self.random.pick(&KINDS) });
        let [a, b, c] = self.kinds;
        let header = self.random.pick(&[
            "i = start; i < end; i++",
            "i = start; i < end; i++",
            "i = start; i <= end; i++",
            "i = start; i != end; i++",
            "i = end; i >= start; i--",
            "i = start; i < j; i++",
        ]);
        let (header, body) = match self.random.below(7) {
            0 => self.interleaved(),
            1 => ("i = start; i < end; i++".into(), self.inner_loop()),
            _ => (header.into(), (0..self.random.between(1, 3)).map(|_| optional(&self.statement(2))).collect()),
        };
        format!(
            "static long kernel{number}({a}[] a, {b}[] b, {c}[] c, int start, int end, int p, int q, int k) {{\n\
             int i, j = end, sum = k, most = p, product = 1, place = start, previous = q & 1;\nfloat single = k;\nlong total = k, bits = q;\ndouble least = 9e9;\n\
             for ({header}, j--) {{\n{body}}}\n\
             mix(sum);\nmix(most);\nmix(product);\nmix(bits + place + previous);\nmix(Double.doubleToLongBits(least + single));\n\
             return total + i * 31L + j;\n}}\n"
        )
    }

    /// A header that takes longer steps, and a body that writes all the elements of a step or none.
    fn interleaved(&mut self) -> (String, String) {
        let (span, kind) = (self.random.pick(&[2, 2, 3, 3, 4, 8]), self.kinds[0]);
        self.indices = "i i i+1 i+1 i+1 i+2 i+3 i+p j";
        let mut body = String::new();
        for channel in 0..if self.random.percent(60) { span } else { 0 } {
            let (computed, size) = (self.arithmetic(kind), self.random.below(2));
            body += &format!("a[i + {channel}] = ({kind}) {};\n", self.value(computed, size));
        }
        body += &optional(&format!("sum += {};\n", self.value("int", 1)));
        self.indices = INDICES;
        (format!("i = start; i < end; i += {span}"), body)
    }

    /// A sum in an inner loop, for each element of `a`.
    fn inner_loop(&mut self) -> String {
        let (kind, size) = (self.random.pick(&KINDS[3..]), self.random.below(3));
        self.indices = "i m m i+m";
        let term = self.value(kind, size);
        self.indices = INDICES;
        let (op, element) = (self.random.word("+ + - *"), self.kinds[0]);
        format!(
            "{kind} inner = k;\nfor (int m = 0; m < 40 + (p >> 2); m++) inner {op}= {term};\na[i] = ({element}) inner;\n"
        )
    }

    fn element(&mut self) -> (String, &'static str) {
        let array = self.random.below(3);
        let index = self.random.word(self.indices);
        (format!("{}[{index}]", ["a", "b", "c"][array]), self.kinds[array])
    }

    /// The type in which to compute for elements of this one.
    fn arithmetic(&mut self, kind: &'static str) -> &'static str {
        match kind {
            _ if self.random.percent(10) => self.random.pick(&KINDS[3..]),
            "byte" | "short" | "char" => "int",
            _ => kind,
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let size = self.random.below(4);
        match self.random.below(if depth == 0 { 9 } else { 19 }) {
            0..=4 => {
                let (target, kind) = self.element();
                let computed = self.arithmetic(kind);
                format!("{target} = ({kind}) {};\n", self.value(computed, size))
            }
            5 | 6 => {
                let form = self.random.pick(&[
                    "sum += #",
                    "sum += #",
                    "sum -= #",
                    "total += #",
                    "total += #",
                    "sum = sum * 31 + #",
                    "sum++",
                    "most = Math.max(most, #)",
                    "most = Math.min(most, #)",
                    "bits &= #",
                    "bits |= #",
                    "bits ^= #",
                    "product *= # | 1",
                    "total = total * 33 + #",
                    "bits = Math.max(bits, #)",
                ]);
                form.replace('#', &self.value("int", size)) + ";\n"
            }
            7 if self.random.percent(70) => format!("total += {};\n", self.value("long", size)),
            7 => format!("least = Math.{}(least, {});\n", self.random.word("min max"), self.value("double", size)),
            8 => {
                let (element, leave) = (self.element().0, self.random.pick(&["break", "return i", "sum /= p - p"]));
                let test = self.random.pick(&["# == k", "# == 77", "# == 5 && i > start + 30", "i == end + p"]);
                format!("if ({}) {leave};\n", test.replace('#', &element))
            }
            13 => {
                let (element, rest) = (self.element().0, self.statement(depth - 1));
                let form = self.random.pick(&[
                    "if (# > most) {\nmost = (int) #;\nbits = i;\n}\n",
                    "if (# < least) least = #;\n",
                    "if (a[i] < a[place]) place = i;\n",
                    "if (# == 77) {\nmix(i);\n@}\n",
                    "if (i % 199 == 0) {\nproduct += 2;\n@}\ntotal += product;\n",
                ]);
                form.replace('#', &element).replace('@', &rest)
            }
            14 => {
                let (sum, term) = (self.random.word("least single"), self.value("double", 1));
                let form = self.random.pick(&[
                    "@ += (float) # / 3",
                    "@ -= (float) Math.sqrt(Math.abs(#))",
                    "if (i > k) @ += 7 / (float) #",
                ]);
                form.replace('#', &term).replace('@', sum) + ";\n"
            }
            16 | 17 => {
                let ((target, kind), term) = (self.element(), self.value("int", size.min(1)));
                let form = self.random.pick(&[
                    "@ = (~) (# - previous);\nprevious = #;\n",
                    "if (previous == 0 && # > 3) sum++;\nprevious = # > 3 ? 1 : 0;\n",
                    "total += place * 3;\nplace = previous;\nprevious = (byte) #;\n",
                    "@ = (~) (single - #);\nsingle = #;\n",
                    "if (previous == # && i > start + 40) break;\nprevious = (char) #;\n",
                    "sum += #;\n@ = (~) sum;\n",
                    "@ = (~) total;\ntotal -= #;\n",
                    "most = Math.max(most, #);\ntotal += most - #;\n",
                    "least = Math.min(least, #);\n@ = (~) least;\n",
                    "bits ^= #;\nsum += (int) bits;\n@ = (~) sum;\n",
                    "a[i] += a[i - 1];\n",
                ]);
                form.replace('~', kind).replace('@', &target).replace('#', &term)
            }
            18 => {
                let form = self.random.word("seed+=#; seed^=#; if(#>k)seed++; a[p+40]+=#; b[start]-=#;");
                form.replace('#', &self.value("int", size.min(1))) + "\n"
            }
            9 => format!("if ({}) {{\n{}}}\n", self.condition(1), self.statement(depth - 1)),
            10 => {
                let (then, otherwise) = (self.statement(depth - 1), self.statement(depth - 1));
                format!("if ({}) {{\n{then}}} else {{\n{otherwise}}}\n", self.condition(1))
            }
            _ => {
                let (target, kind) = self.element();
                let computed = self.arithmetic(kind);
                let [x, y] = [(); 2].map(|()| self.value(computed, 1));
                format!("if ({}) {target} = ({kind}) {x};\nelse {target} = ({kind}) {y};\n", self.condition(1))
            }
        }
    }

    fn condition(&mut self, size: usize) -> String {
        if self.random.percent(20) {
            return format!("({} {} {})", self.condition(0), self.random.word("&& || ^"), self.condition(0));
        }
        let kind = self.arithmetic(self.kinds[0]);
        format!("{} {} {}", self.value(kind, size), self.random.word("< <= > >= == !="), self.value(kind, 0))
    }

    fn leaf(&mut self, kind: &str) -> String {
        match self.random.below(12) {
            0 => self.random.word("i j k p").into(),
            1 | 2 => format!("({}L)", self.random.integer(if kind == "long" { 64 } else { 32 })),
            _ => match self.element() {
                (element, "byte") if self.random.percent(60) => format!("({element} & 0xff)"),
                (element, "short") if self.random.percent(20) => format!("({element} & 0xffff)"),
                (element, _) => element,
            },
        }
    }

    fn value(&mut self, kind: &'static str, size: usize) -> String {
        const COMMON: &str = "# + #;# - #;# * #;-#;Math.abs(#);Math.min(#, #);Math.max(#, #);Math.abs(# - #)";
        const REAL: &str =
            "# / #;Math.sqrt(#);Math.floor(#);Math.ceil(#);Math.rint(#);Math.fma(#, #, #);(int) #;(float) #";
        const INTEGER: &str = "# & #;# | #;# ^ #;~#;# << @;# >> @;# >>> @;# / 16;# / 7;# % 8;# / (# | 1);# % (k | 4);(byte) #;(short) #;(char) #;\
            (int) #;# + # + 1 >> 1;Math.max(0, Math.min(255, # + #));Math.min(Math.max(# - #, 0), 255);\
            Math.max(-128, Math.min(127, # + #));Math.max(-32768, Math.min(32767, # - #));Math.max(0, # - #);\
            Math.max(0, Math.min(65535, # + k));Math.max(0, Math.min(255, # + p));Long.bitCount(#);\
            Integer.bitCount((int) #);Long.reverseBytes(#);Integer.rotateLeft((int) #, @)";
        let mut text = String::new();
        if size == 0 {
            text = self.leaf(kind);
        } else if self.random.percent(10) {
            text = format!("({} ? {} : {})", self.condition(0), self.value(kind, size - 1), self.value(kind, 0));
        } else {
            let forms = if self.random.percent(45) {
                COMMON
            } else if is_real(kind) {
                REAL
            } else {
                INTEGER
            };
            for letter in format!("({})", self.random.pick(&forms.split(';').collect::<Vec<_>>())).chars() {
                let smaller = self.random.below(size);
                match letter {
                    '#' => text += &self.value(kind, smaller),
                    '@' if self.random.percent(15) => text += &self.value("int", 0),
                    '@' => text += self.random.word("1 3 7 8 9 15 16 24 31 33 63 k"),
                    _ => text.push(letter),
                }
            }
        }
        let sort = KINDS.iter().position(|&each| each == kind).expect("a kind") as u8;
        part(char::from(b'a' + sort), &format!("(({kind}) 1)"), &format!("(({kind}) {text})"))
    }
}
