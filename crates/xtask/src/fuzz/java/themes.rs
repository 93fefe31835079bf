//! A program dwells on one theme, so that the cases which a phase must tell apart meet each other often.

use super::Generator;
use super::types::Type::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Theme {
    General,
    /// New objects that stay local, but for rare paths.
    Objects,
    /// Indices and conditions that differ by little, around the ends of arrays and of `int`.
    Ranges,
}

pub const THEMES: [Theme; 4] = [Theme::General, Theme::General, Theme::Objects, Theme::Ranges];

/// `A`, `B` and `C` stand for local nodes, and `V` for a local `int[]`.
const OBJECT_STATEMENTS: &str = "@A = new Node(); | @A = new Left().with($I, @B); | @A = new Node().with(@A.integerOf + 1, @B);
    | @A = @B; | @A = @B.next; | @A.next = @B; | @A.next = new Right(); | @A = $Z ? @B : @C; | @A.integerOf += $I;
    | @A = $Z ? new Node().with($I, @B) : new Node(); | @A.next.integerOf ^= @B.integerOf; | @A.wideOf += @B.wideOf + $J;
    | @A.octetOf += $I; | @A.realOf = @B.realOf + $D; | @A.flagOf = @B == @C; | mix(@A == @B.next ? 1 : 2);
    | mix(@A.integerOf + @B.octetOf + @C.wideOf); | mix(@A.next instanceof Left ? 1 : 2); | if (late && $Z) node = @A;
    | if (round % 9 == 8) nodes[1] = @A; | if (late) @A.integerOf++; | node.integerOf++; | @V = new int[8]; | @V[1] += $I;
    | @V = new int[] {@V[1], $I, 0, 0, 0, 0, 0, @A.integerOf}; | mix(@V[1] + @V[7]); | if (late && $Z) @V[$I & 7]++;
    | synchronized (@A) {\n@A.integerOf++;\nif (late && $Z) node = @B;\nmix(@C.integerOf);\n}";

/// `X`, `Y` and `W` stand for `int` variables, `V` and `U` for arrays, `R` for a relation and `S` for a small number.
const RANGE_STATEMENTS: &str = "mix(@V[@X + @S]); | @V[@X - @Y] += @W; | @V[@X * @S + @Y] ^= 1; | @V[@V.length - @X + @S]++;
    | if (@X @R @S && @X @R @V.length) @V[@X + @S] = @Y; | if (@X >= 0 && @X + @S @R @V.length) mix(@V[@X]);
    | if (@X @R @Y && @Y @R @V.length) mix(@V[@X + @S]); | if (@X @R @Y) mix(@X + @S @R @Y ? 1 : 2);
    | if (@X @R $K) mix(@X + $K @R $K ? 1 : 2); | if (@X @R @Y) mix((long) @X + @S @R @Y ? 1 : 2);
    | if (@X @R @S) mix(@X / $K + @X % $K + (@X >> @Y)); | if (Integer.compareUnsigned(@X, @Y) @R 0) mix(@X @R @Y ? 1 : 2);
    | mix(@V[@X % @V.length]); | mix(@V[@X & @V.length - 1]); | mix(@V[Math.min(Math.abs(@X), @V.length + @S)]);
    | @V[@X] = @U[@X + @S] + @V[@X + @S]; | mix(@V[@X + @Y >>> 1]);";
const RANGE_STEPS: &str = "+= @S | += @S | -= @Y | += @Y | = @V.length + @S | = @Y + @S | = @S | &= 15 | = $K | >>= 1";

impl Generator {
    /// The declarations that the theme's statements use.
    pub(super) fn theme_locals(&mut self) -> Vec<String> {
        let locals: &[_] = match self.theme {
            Theme::General => &[],
            Theme::Objects => {
                &[(Node, "new Node()"), (Node, "new Left()"), (Node, "new Node()"), (Int.array(), "new int[8]")]
            }
            Theme::Ranges => {
                &[(Int, "$I & 7"), (Int, "late ? $I : 1"), (Int, "0"), (Int.array(), "late ? ints : ints2")]
            }
        };
        let declare = |&(kind, value)| {
            let value = self.fill(value, Int, 1);
            format!("{kind} {} = {value};\n", self.declare("t", kind, false))
        };
        locals.iter().map(declare).collect()
    }

    pub(super) fn theme_statement(&mut self) -> Option<String> {
        let template = match self.theme {
            _ if self.leaf || self.random.percent(25) => return None,
            Theme::General => return None,
            Theme::Objects => self.alternative(OBJECT_STATEMENTS),
            Theme::Ranges if self.random.percent(30) => {
                format!("{} {};", self.variable(Int, true), self.alternative(RANGE_STEPS))
            }
            Theme::Ranges if self.random.percent(50) => self.alternative(RANGE_STATEMENTS),
            Theme::Ranges => {
                let (statement, name) = (self.alternative(RANGE_STATEMENTS), self.name("e"));
                format!("try {{\n{statement}\n}} catch (RuntimeException {name}) {{\nmix(7);\n}}")
            }
        };
        Some(self.instantiate(&template) + "\n")
    }

    fn alternative(&mut self, templates: &str) -> String {
        self.random.pick(&templates.split("| ").collect::<Vec<_>>()).trim().into()
    }

    fn instantiate(&mut self, template: &str) -> String {
        let mut text = template.to_owned();
        for (kind, letters) in [(Node, "ABC"), (Int.array(), "VU"), (Int, "XYW")] {
            let fits =
                self.scope.iter().filter(|local| local.kind == kind && (kind == Int || local.name.starts_with('t')));
            let names: Vec<_> = fits.map(|local| local.name.clone()).collect();
            for letter in letters.chars().filter(|_| !names.is_empty()) {
                let recent = self.random.below(names.len()).max(self.random.below(names.len()));
                text = text.replace(&format!("@{letter}"), &names[recent]);
            }
        }
        while text.contains("@R") || text.contains("@S") {
            text = text.replacen("@R", self.random.word("< < <= > >= == !="), 1);
            text = text.replacen("@S", self.random.word("0 0 1 1 2 -1 -1 -2"), 1);
        }
        self.fill(&text, Int, 0)
    }
}
