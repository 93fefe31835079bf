//! Random bytecode of kinds that `javac` never writes, as text for the assembler.
//!
//! A method is a set of blocks that jump to each other at will, so loops are often irreducible. Each block expects
//! certain values on the stack. Every backward jump and handler burns fuel, so a method always ends.

mod values;

use self::values::{KINDS, Kind};
use super::draft::{Draft, optional, part};
use super::random::Random;

const FUEL: u16 = 4;
/// Holds values of any type in turn.
const SCRATCH: u16 = 5;
const LOCK: u16 = 7;
/// From here on, one for each subroutine.
const RETURN_ADDRESSES: u16 = 8;
const DESCRIPTOR: &str = "(IJI)J";

struct Generator<'a> {
    class: &'a str,
    random: Random,
    /// Each keeps its type throughout a method.
    locals: Vec<(Kind, u16)>,
    /// The subroutines that may be called from here, with the stack that each expects and leaves.
    subroutines: Vec<(u16, Vec<Kind>)>,
    labels: usize,
    /// The percentage of operations that are left free to throw.
    risk: usize,
    locked: bool,
}

pub fn generate(class: &str, seed: u64) -> Draft {
    let mut random = Random::new(seed);
    let (risk, count) = (random.pick(&[0, 5, 20]), 1 + random.below(3));
    let mut generator =
        Generator { class, random, locals: Vec::new(), subroutines: Vec::new(), labels: 0, risk, locked: false };
    let mut text = format!(".class {class} public super\n") + &generator.members();
    let (mut calls, thrown) = (String::new(), generator.mix(Kind::Int));
    for index in 0..count {
        text += &optional(&format!(".method m{index} {DESCRIPTOR} static\n{}", generator.method()));
        let call = format!("invokestatic {class} m{index} {DESCRIPTOR}\n{}", generator.mix(Kind::Long));
        calls += &optional(&format!(
            "call{index}:\niload_0\ngetstatic {class} hash J\niload_0\nbipush 7\nirem\n{call}goto next{index}\n\
             caught{index}:\ninstanceof java/lang/RuntimeException\n{thrown}next{index}:\n.catch call{index} caught{index} caught{index} any\n"
        ));
    }
    let rounds = part('#', "1", "600");
    text += &format!(".method run ()J public static\niconst_0\nistore_0\nround:\n{calls}iinc 0 1\niload_0\n");
    Draft(text + &format!("sipush {rounds}\nif_icmplt round\ngetstatic {class} hash J\nlreturn\n"))
}

impl Generator<'_> {
    fn label(&mut self) -> String {
        self.labels += 1;
        format!("l{}", self.labels)
    }

    fn members(&mut self) -> String {
        let class = self.class;
        let mut text = ".field hash J static\n".to_owned();
        for letter in "ZBCSIJFD".chars() {
            text += &optional(&format!(".field s{letter} {letter} static\n"));
            text += &optional(&format!(".field f{letter} {letter}\n"));
        }
        text += ".method <init> ()V\naload_0\ninvokespecial java/lang/Object <init> ()V\nreturn\n";
        // It writes its own field before the call to the constructor above it.
        text += &optional(&format!(
            ".method <init> (I)V\naload_0\niload_1\nputfield {class} fI I\naload_0\n\
             invokespecial java/lang/Object <init> ()V\nreturn\n"
        ));
        for letter in "ZBCS".chars() {
            text += &optional(&format!(".method narrow (I){letter} static\niload_0\nireturn\n"));
        }
        text + &format!(
            ".method mix (J)V static\ngetstatic {class} hash J\nlload_0\nlxor\nldc2_w long -7046029254386353131\nlmul\n\
             dup2\nbipush 29\nlushr\nlxor\nlconst_1\nladd\nputstatic {class} hash J\nreturn\n"
        )
    }

    fn method(&mut self) -> String {
        let mut text = self.prologue();
        let mut stacks = vec![Vec::new()];
        for _ in 0..self.random.below(3) {
            stacks.push((0..=self.random.below(4)).map(|_| self.random.pick(&KINDS)).collect());
        }
        let mut subroutines = String::new();
        for index in 0..self.random.pick(&[0, 0, 1, 3]) {
            let stack = self.random.pick(&stacks);
            // HotSpot's verifier wants all calls of a subroutine to come from the same depth of nesting.
            let nested = self.random.percent(50);
            let outer = if nested { Vec::new() } else { std::mem::take(&mut self.subroutines) };
            let (slot, body) = (RETURN_ADDRESSES + index, self.episodes(&stack));
            self.subroutines = outer;
            subroutines += &optional(&format!("sub{index}:\nastore {slot}\n{body}ret {slot}\n"));
            self.subroutines.push((index, stack));
        }
        let count = self.random.pick(&[2, 3, 5, 8, 14]);
        let mut blocks: Vec<_> = (0..count).map(|_| self.random.pick(&stacks)).collect();
        blocks.push(Vec::new());
        text += &self.adapt(Vec::new(), &blocks[0]);
        for index in 0..count {
            text += &format!("b{index}:\nnop\n{}", self.episodes(&blocks[index]));
            text += &(0..=self.random.below(2)).map(|_| optional(&self.branch(&blocks, index))).collect::<String>();
            text += &self.adapt(blocks[index].clone(), &blocks[index + 1]);
        }
        text += &format!("b{count}:\n");
        for (kind, slot) in self.locals.clone() {
            if self.random.percent(70) {
                text += &optional(&format!("{}load {slot}\n{}", kind.prefix(), self.mix(kind)));
            }
        }
        text += "lload_1\nlreturn\n";
        let handlers = self.random.pick(&[0, 1, 2, 5]);
        text.extend((0..handlers).map(|_| optional(&self.handler(&blocks))));
        text + &subroutines
    }

    fn prologue(&mut self) -> String {
        self.subroutines.clear();
        self.locals = vec![(Kind::Int, 0), (Kind::Long, 1), (Kind::Int, 3)];
        let mut text = format!("bipush {}\nistore {FUEL}\n", self.random.pick(&[3, 10, 60]));
        let mut slot = self.random.pick(&[12, 12, 250]);
        let extra: Vec<_> = (0..self.random.pick(&[0, 3, 14])).map(|_| self.random.pick(&KINDS)).collect();
        for kind in KINDS.into_iter().chain(extra) {
            text += &optional(&format!("{}{}store {slot}\n", self.fresh(kind), kind.prefix()));
            self.locals.push((kind, slot));
            slot += kind.slots() as u16;
        }
        text
    }

    fn episodes(&mut self, stack: &[Kind]) -> String {
        (0..=self.random.below(3)).map(|_| optional(&self.episode(stack))).collect()
    }

    /// Code that leaves the types on the stack as it found them.
    fn episode(&mut self, stack: &[Kind]) -> String {
        let callable: Vec<_> = self.subroutines.iter().filter(|entry| entry.1 == stack).map(|entry| entry.0).collect();
        match self.random.below(10) {
            0..=2 if !callable.is_empty() && !self.locked => {
                format!("{} sub{}\n", self.random.word("jsr jsr jsr_w"), self.random.pick(&callable))
            }
            3 if !self.locked => {
                let (lock, risk) = (self.load(Kind::Object), std::mem::take(&mut self.risk));
                self.locked = true;
                let body = self.episodes(stack);
                (self.locked, self.risk) = (false, risk);
                // Without the handler the monitors would not pair up, and the optimizer would never see the method.
                let (start, handler, end, exit) =
                    (self.label(), self.label(), self.label(), format!("aload {LOCK}\nmonitorexit"));
                format!(
                    "{lock}dup\nastore {LOCK}\nmonitorenter\n{start}:\n{body}{exit}\ngoto {end}\n\
                     {handler}:\n{exit}\nathrow\n{end}:\n.catch {start} {handler} {handler} any\n"
                )
            }
            4 => {
                let (label, dead) = (self.label(), self.random.word("nop athrow ladd areturn dup2_x2 monitorexit"));
                format!("{} {label}\n{dead}\n{label}:\n", self.random.word("goto goto_w"))
            }
            _ => {
                let mut current = stack.to_vec();
                let steps: String = (0..=self.random.below(8)).map(|_| self.step(&mut current)).collect();
                steps + &self.adapt(current, stack)
            }
        }
    }

    /// Leaves block `from` on some condition, for blocks that expect the same stack.
    fn branch(&mut self, blocks: &[Vec<Kind>], from: usize) -> String {
        let alike: Vec<_> = (0..blocks.len()).filter(|&index| blocks[index] == blocks[from]).collect();
        let stay = self.label();
        let mut backward = false;
        let mut target = |generator: &mut Self| {
            let block = generator.random.pick(&alike);
            backward |= block <= from;
            format!("b{block}")
        };
        let jump = match self.random.below(8) {
            0 | 1 => {
                let dense = self.random.percent(50);
                let keys = self.random.switch_keys(dense);
                let cases: Vec<_> = keys.iter().map(|key| format!("{key}:{}", target(self))).collect();
                let selector = format!("{}bipush 7\niand\nldc_w int {}\niadd\n", self.value(Kind::Int, 1), keys[0]);
                format!("{selector}{}switch {stay} {}\n", if dense { "table" } else { "lookup" }, cases.join(" "))
            }
            2 if self.risk > 0 => {
                let new = "new java/lang/RuntimeException\ndup\ninvokespecial java/lang/RuntimeException <init> ()V\n";
                format!("iload_3\nifne {stay}\n{}athrow\n", self.random.pick(&[new, "aconst_null\n"]))
            }
            3 => format!("iload_0\nsipush 500\nif_icmplt {stay}\n{}lreturn\n", self.value(Kind::Long, 1)),
            _ => format!("{} {}\n", self.condition(1), target(self)),
        };
        let burn = if backward { format!("iinc {FUEL} -1\niload {FUEL}\nifle {stay}\n") } else { String::new() };
        format!("{burn}{jump}{stay}:\n")
    }

    /// A handler for any range of blocks, which goes on at any block. Some also cover themselves.
    fn handler(&mut self, blocks: &[Vec<Kind>]) -> String {
        let (handler, covered, end) = (self.label(), self.label(), self.label());
        let first = self.random.below(blocks.len() - 1);
        let last = self.random.between(first as i64 + 1, blocks.len() as i64 - 1);
        let classes = "RuntimeException ArithmeticException NullPointerException IndexOutOfBoundsException Throwable";
        let class =
            if self.random.percent(30) { "any".into() } else { format!("java/lang/{}", self.random.word(classes)) };
        let mut text = format!(".catch b{first} b{last} {handler} {class}\n");
        if self.random.percent(30) {
            text += &optional(&format!(".catch {covered} {end} {handler} any\n"));
        }
        text += &format!("{handler}:\ninstanceof java/lang/ArithmeticException\n{}", self.mix(Kind::Int));
        text += &format!("iinc {FUEL} -1\niload {FUEL}\nifle b{}\n{covered}:\n", blocks.len() - 1);
        let target = self.random.below(blocks.len());
        text + &format!("{}goto b{target}\n{end}:\n", self.adapt(Vec::new(), &blocks[target]))
    }
}
