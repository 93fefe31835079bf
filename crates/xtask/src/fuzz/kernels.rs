//! Random tight loops, small enough to be unrolled, jammed and regrouped.
//!
//! Each kernel first runs on well-behaved arguments. Later its arrays alias, its indices leave their bounds, and its
//! counters start near the ends of `int`. Every loop reads an element at its counter, so it ends or throws.

use super::draft::{Draft, optional, part};
use super::random::Random;

const ROUNDS: u32 = 100;

/// What the kernels work on. One loop hashes all of it, so that little time goes to compiling the scaffolding.
const STATE: &str = "static final class Cell {
$T value;
Cell next = this;
Object held = fresh;
}
static $T total;
static long hash;
static Integer last = 0;
static $T[] a, b, c, fresh = fill(260);
static final byte[] raw = new byte[260];
static Cell one = new Cell(), two = new Cell();
static Object[] kept = {one};
static void mix(double value) {
hash = (hash ^ hash >>> 29) * 31 + Double.doubleToLongBits(value);
}
static $T[] fill(int length) {
$T[] array = new $T[length];
for (int i = 0; i < length; i++) array[i] = ($T) ((i * i * 37 + length) % 201 - 100);
return array;
}
static void reset() {
a = fresh.clone();
b = fresh.clone();
c = fresh.clone();
total = one.value = two.value = 1;
for (int i = 0; i < 260; i++) raw[i] = (byte) (i * 167 + 91);
}
static void digest() {
for (int i = 0; i < 3 * 260; i++) mix((i < 260 ? a : i < 520 ? b : c)[i % 260] + raw[i % 260]);
mix(one.value + 3.0 * two.value + 7.0 * total);
}
";

/// `#` is the counter, and `~` the inner counter of a nest.
const HEADS: &[&str] = &[
    "for (int # = from + 2; # < from + n; #++) {",
    "for (int # = from + 2; # < from + n; #++) {",
    "for (int # = from + 3; # <= from + n; # += $P) {",
    "for (int # = from + 2; # + $P < from + n; # += $P) {",
    "for (int # = from + 2; # - 1 < from + n; #++) {",
    "for (int # = from + 2; # != from + n; #++) {",
    "for (int # = from + 2; # < from + n; # += step) {",
    "for (int # = from + n; # > from + 2; #--) {",
    "for (int # = from + n; # >= from + 2; # -= $P) {",
    "for (int # = from + n; #-- > from + 2; ) {",
    "for (int # = from + 2; ++# < from + n; ) {",
    "for (int # = from + 2; # < from + 2 + $P * 3; #++) {",
    "for (long w = from + 2; w < (long) from + n; w++) {\nint # = (int) w;",
    "for (long w = from + 2L; w + 1 <= from + (n + 0L); w += $P) {\nint # = (int) (w + 1) - 1;\nk += w >> 31;",
    "for (long w = (long) from + n; w > from + 2; w -= $P) {\nint # = (int) w;",
    "for (int # = from + 2, fresh = 1; # < from + n; #++, fresh = 0) {\nif (fresh != 0) k += 9;",
    "for (int # = from + 2; # - from < a.length - 4; #++) {",
];
const STATEMENTS: &[&str] = &[
    "$V $O= $E;",
    "$V $O= $E;",
    "$V = ($T) ($V * 31 + $E);",
    "$A[$X] = ($T) $E;",
    "$A[$X] $O= $E;",
    "a[# - from] = ($T) (a[# - from - $P % 3] $O $E);",
    "$C.value $O= $E;",
    "total $O= $E;",
    "z = x;\nx = y;\ny = ($T) (z $O $E);",
    "k += $S;",
    "if ($B) $V $O= $E;",
    "if ($B) $A[$X] = ($T) $E;",
    "if ($B) $C.value = ($T) $E;",
    "if ($B) k++;",
    "if ($A[$X] > $V) $V = $A[$X];",
    "if (late && $B) break;",
    "if ($B) continue;",
    "if ($A[$X] > $S && $E < 40) $V $O= $E;",
    "if ((int) $A[$X] < -30 || $B) k++;",
    "{\nint key = (int) $E;\nif (key >= $S && key $R 50) k += 3;\n}",
    "{\nCell near = late && $B ? null : $C;\n$V += near.next.next.value;\n}",
    "{\nCell near = late && $B ? null : $C;\nif (near.held instanceof $T[] held) $V += held[$X];\nelse k++;\n}",
    "$V += (late && $B ? null : $B ? b : c)[k & 63];",
    "if ($A[$X] > $S) c[k++ & 255] = ($T) $E;",
    "if (a[# - from] < b[k & 127]) c[# - from] = a[$X];\nelse c[# - from] = b[k++ & 127];",
    "if (a[# - from] < $S) {\nz = a[# - from];\na[# - from] = $A[k];\n$A[k++] = z;\n}",
    "if (b[# - from] > 0) $C.value = x;\nelse total = y;",
    "if (Integer.compare((int) $E, k) $R 0) $V = ($T) $E;",
    "{\nint order = x < y ? -1 : x > y ? 1 : 0;\nif (order $R 0) k++;\nif (late) k += order;\n}",
    "$V += b[(k + # * 5) & b.length - 1] + c[(k & 1023) % c.length];",
    "{\nInteger box = k + (int) $E;\nif ($B) box++;\nif (box == last) k++;\nif ($B) last = box;\n$V += box;\n}",
    "{\nLong wide = (long) $E, same = wide;\nk += (int) $A[$X];\nif (late && wide == Long.valueOf(same)) k++;\n}",
    "tally += (int) $E;",
    "{\nint at = $X;\nlong word = $L;\nk += (int) (word >> 32) * 31 + (int) word;\n}",
    "{\nint at = $X;\nlong word = (k + at) * 0x9e3779b97f4a7c15L;\nint half = (int) (word >> 20);\n$W}",
    "if ($B) {\n$C.value = ($T) $E;\nk++;\n}\n$V += p.value;",
    "k += ((int) $E + from) / step + (k * 7919) % (shift - 5);",
    "{\nint key = (int) $E | 1;\nk = k / key + k % key + from;\n}",
    "a[shift] $O= $A[$X];",
    "$V += b[shift] * q.value;\np.value = x;",
    "if (System.identityHashCode($C) == q.hashCode()) k++;",
    "if (shift > 0) $V $O= $E;\nelse $A[$X] = ($T) $E;",
    "if (c != null && step == 1) c[$X] $O= $E;",
    "switch (shift) {\ncase 0 -> $V $O= $E;\ncase 1 -> $A[$X] = ($T) $E;\ndefault -> k++;\n}",
    "{\nCell near = $B ? $C : null;\n$V += near == null ? 1 : near.value;\n$C.value += k & 1;\n$V -= near == null ? 1 : near.value;\n\
     $V *= near == null ? 1 : near.value;\n}",
    "{\nint key = (int) $A[$X] + (int) (p.value - q.value);\nif (key < shift) $V = p.value;\nelse if (key > shift) $V = q.value;\nelse continue;\n}",
    "{\nCell made = new Cell();\n$T[] pair = {x, y};\nmade.value = z;\nkept = new Object[] {made, pair, kept[0]};\n\
     $V += ((Cell) kept[2]).value;\n}",
    "if (late && $B) return x + #;",
    "{\nint key = (int) $A[$X] % 13;\nk ^= key < 3 ? (key == $S ? 1 : key < $S ? 2 : 0) : key < 7 ? (key == 5 ? 3 : 1) : \
     key == 9 ? 2 : key > 10 ? 0 : key == 7 ? 3 : 1;\n}",
];
const INDICES: &[&str] = &[
    "# - from",
    "# - from",
    "# - from + $S",
    "# - from + $S",
    "# - from + shift",
    "2 * (# - from) + $S",
    "n - (# - from) + $P",
    "$P",
    "shift",
    "k & 63",
    "# & 31",
];
const NEST_INDICES: &[&str] = &["~", "~ + $P", "(# - from) * $P + ~", "~ * 3 + # - from"];

struct Generator {
    random: Random,
    element: &'static str,
    in_nest: bool,
}

pub fn generate(class: &str, seed: u64) -> Draft {
    let mut random = Random::new(seed);
    let element = random.word("int int int long long double float short byte");
    let mut generator = Generator { random, element, in_nest: false };
    let (mut kernels, mut calls) = (String::new(), String::new());
    for index in 0..6 {
        kernels += &optional(&generator.kernel(index));
        kernels += &optional(&generator.call(index));
        calls += &optional(&format!("call{index}(r, r >= {});\n", ROUNDS * 3 / 4));
    }
    let text = format!(
        "public final class {class} {{\n{STATE}{kernels}public static long run() {{\n\
         for (int r = 0; r < {ROUNDS}; r++) {{\n{calls}}}\nreturn hash;\n}}\n}}\n"
    );
    Draft(text.replace("$T", element))
}

impl Generator {
    fn kernel(&mut self, index: usize) -> String {
        let mut body = "$T x = 1, y = total, z = 3;\nint k = 0;\nInteger tally = 0;\n".to_owned();
        if self.random.percent(65) {
            body += "from = 0;\n";
        }
        for _ in 0..self.random.pick(&[1, 1, 2]) {
            let text = self.one_loop();
            let caught = format!("try {{\n{text}}} catch (RuntimeException e) {{\nk += 1000;\n}}\n");
            body += &optional(if self.random.percent(15) { &caught } else { &text });
        }
        format!(
            "static double kernel{index}($T[] a, $T[] b, $T[] c, Cell p, Cell q, int from, int n, int step, int shift, \
             boolean late) {{\n{body}mix((int) x);\nmix((int) y);\nmix(z);\nmix(tally);\nreturn x + 3.0 * y + k;\n}}\n"
        )
    }

    fn one_loop(&mut self) -> String {
        let head = self.random.pick(HEADS);
        let mut text = self.expand(head, 0) + "\nx += a[# - from];\n";
        if self.random.percent(35) {
            // Most nests leave `x` alone, and write only after their inner loop.
            text = text.replace("x += a", "$T first = a");
            self.in_nest = true;
            let head = self.random.pick(&["0; ~ < n; ~++", "n; ~ > 0; ~--", "1; ~ <= 40; ~ += 2", "0; ~ < 3; ~++"]);
            let sum = self.expand("sum $O= b[~] $O $E;\n", 1);
            let rest = if self.random.percent(25) { self.statements() } else { String::new() };
            self.in_nest = false;
            let store = self.expand("$A[$X] = sum;\n", 0);
            text +=
                &format!("$T sum = first;\nfor (int ~ = {head}) {{\n{sum}{rest}}}\n{}y += sum;\n", optional(&store));
        } else {
            text += &self.statements();
        }
        (text + "}\n").replace('#', "i").replace('~', "j")
    }

    fn statements(&mut self) -> String {
        let statement = |generator: &mut Self| {
            let (template, depth) = (generator.random.pick(STATEMENTS), generator.random.below(3));
            optional(&(generator.expand(template, depth) + "\n"))
        };
        (0..self.random.pick(&[1, 1, 2, 3, 5])).map(|_| statement(self)).collect()
    }

    /// Replaces each `$` and letter by a piece of that sort.
    fn expand(&mut self, template: &str, depth: usize) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text = text + &self.piece(piece.as_bytes()[0], depth) + &piece[1..];
        }
        text
    }

    fn piece(&mut self, sort: u8, depth: usize) -> String {
        let words = match sort {
            b'T' => self.element,
            b'A' => "a b c",
            b'C' => "p q",
            b'V' => "x y z",
            b'P' => "1 1 2 3 4",
            b'S' => "-2 -1 0 1 1 2 3",
            b'R' => "< <= > >= == !=",
            b'O' if matches!(self.element, "float" | "double") => "+ + - *",
            b'O' => "+ + + - - * ^ & |",
            b'B' => return part('B', "late", &self.expand("$E $R $E", 0)),
            b'L' => return self.word_load(),
            b'W' => return self.word_stores(),
            b'X' => {
                let choices = if self.in_nest && self.random.percent(70) { NEST_INDICES } else { INDICES };
                let index = self.random.pick(choices);
                return part('X', "0", &self.expand(index, 0));
            }
            _ => {
                let carried = if self.in_nest && self.random.percent(90) { "~" } else { "$V" };
                let leaves = ["$A[$X]", "$A[$X]", "$A[$X]", carried, carried, "#", "$C.value", "shift", "$P"];
                let operations =
                    ["($E $O $E)", "($E $O $E $O $E)", "(-$E)", "($E * $P)", "Math.max($E, $E)", "($B ? $E : $E)"];
                let template = self.random.pick(if depth == 0 { &leaves[..] } else { &operations });
                return part('E', "1", &self.expand(template, depth.saturating_sub(1)));
            }
        };
        self.random.word(words).into()
    }

    /// The index and shift of each byte of a word at `raw[at]`. Now and then one is out of line.
    fn word_bytes(&mut self) -> Vec<(String, u32)> {
        let (count, is_big_endian) = (self.random.pick(&[2, 2, 3, 4, 4, 8, 8]), self.random.percent(50));
        let byte = |number: u32| {
            let offset = if is_big_endian { count - 1 - number } else { number } + u32::from(self.random.percent(3));
            (format!("raw[at + {offset}]"), 8 * number + u32::from(self.random.percent(2)))
        };
        let mut bytes: Vec<_> = (0..count).map(byte).collect();
        if self.random.percent(50) {
            bytes.reverse();
        }
        bytes
    }

    fn word_load(&mut self) -> String {
        let (bytes, mask) = (self.word_bytes(), self.random.word("0xff 0xff 0xffL"));
        let mask = if bytes.len() == 8 { "0xffL" } else { mask };
        let terms = bytes.iter().map(|(element, shift)| {
            let is_signed = self.random.percent(if *shift as usize / 8 + 1 == bytes.len() { 50 } else { 2 });
            format!("(({element} & {}) << {shift})", if is_signed { mask.replace("0xff", "-1") } else { mask.into() })
        });
        let terms: Vec<_> = terms.collect();
        format!("({}) ({})", self.random.word("long long long int short char"), terms.join(self.random.word("| | + ^")))
    }

    fn word_stores(&mut self) -> String {
        let (value, shifter) =
            (self.random.word("word word half half 0x8192a3b4c5d6e7f8L"), self.random.word(">> >>>"));
        let (lowest, bytes) = (self.random.pick(&[0, 0, 0, 8, 13]), self.word_bytes());
        let store = |(element, shift)| {
            let between = if self.random.percent(4) {
                self.random.pick(&["k += raw[at];\n", "total++;\n", "k /= step;\n"])
            } else {
                ""
            };
            format!("{element} = (byte) ({value} {shifter} {});\n{between}", lowest + shift)
        };
        bytes.into_iter().map(store).collect()
    }

    fn call(&mut self, index: usize) -> String {
        let mut argument = |usual: &str, odd: &[&str]| match self.random.below(8) {
            0..=3 => format!("late && r % {} == 0 ? {} : {usual}", self.random.pick(&[2, 3, 5]), self.random.pick(odd)),
            _ => usual.into(),
        };
        let arguments = [
            argument("a", &["fill(r % 50)"]),
            argument("b", &["a", "a", "fill(r % 70)"]),
            argument("c", &["a", "b", "null"]),
            "one".into(),
            argument("two", &["one", "one", "null"]),
            argument("r", &["Integer.MAX_VALUE - 30 - r % 47", "Integer.MIN_VALUE - r % 4"]),
            argument("30 + r % 37", &["r % 11", "150 + r", "-1"]),
            argument("1 + r % 2", &["-1", "Integer.MAX_VALUE", "7"]),
            argument("r % 3", &["-3", "200", "Integer.MAX_VALUE"]),
        ];
        format!(
            "static void call{index}(int r, boolean late) {{\nreset();\ntry {{\nmix(kernel{index}({}, late));\n\
             }} catch (RuntimeException e) {{\nmix(e instanceof NullPointerException ? 1 : 2);\n}}\ndigest();\n}}\n",
            arguments.join(", ")
        )
    }
}
