//! Methods near the limits of the class file format, which must compile in near-linear time without deep recursion.
//!
//! Each shape is the body of `static int f(int x, int[] array)`, in the assembler's syntax, with local 2 as its sum.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::jdk::Jdk;
use crate::oracle::{Call, Oracle};
use crate::sunda::{Sunda, words};
use crate::{assembler, fixture, workspace};

/// The quickest of this many runs counts.
const RUNS: usize = 3;

pub struct Shape {
    pub name: &'static str,
    /// How often the shape repeats at full size.
    size: usize,
    body: fn(usize) -> String,
}

fn each(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

/// Mixes a number into the sum, in 8 bytes.
fn add(number: usize) -> String {
    format!("iload_2\niconst_3\nimul\nsipush {number}\nixor\nistore_2\n")
}

fn switch(count: usize, mnemonic: &str, stride: usize, after_case: &str) -> String {
    let cases = each(count, |n| format!(" {}:c{n}", n * stride));
    format!(
        "iload_0\n{mnemonic} end{cases}\n{}end:\n",
        each(count, |n| format!("c{n}:\niinc 2 {}\n{after_case}", n % 100))
    )
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "Straight", size: 8000, body: |count| each(count, add) },
    Shape {
        name: "DeepExpression",
        size: 16000,
        body: |count| format!("iload_0\n{}istore_2\n", "iload_0\nimul\niconst_1\nixor\n".repeat(count)),
    },
    Shape {
        name: "Diamonds",
        size: 3800,
        body: |count| each(count, |n| format!("iload_2\nsipush {n}\niand\nifeq d{n}\n{}d{n}:\n", add(n))),
    },
    Shape {
        name: "NestedConditions",
        size: 2400,
        body: |count| {
            each(count, |n| format!("iload_0\nsipush {n}\nif_icmpeq e{n}\niinc 2 1\n"))
                + &each(count, |n| format!("e{}:\niinc 2 3\n", count - 1 - n))
        },
    },
    Shape {
        name: "ArrayAccesses",
        size: 4800,
        body: |count| {
            each(count, |n| {
                format!(
                    "aload_1\nbipush {}\niload_2\niastore\naload_1\niload_2\niconst_3\niand\niaload\niload_0\niadd\nistore_2\n",
                    n % 4
                )
            })
        },
    },
    Shape { name: "TableSwitch", size: 4000, body: |count| switch(count, "tableswitch", 1, "goto_w end\n") },
    Shape { name: "LookupSwitch", size: 5000, body: |count| switch(count, "lookupswitch", 7, "") },
    Shape {
        name: "Loops",
        size: 2400,
        body: |count| {
            each(count, |n| {
                format!(
                    "iconst_0\nistore_3\nl{n}:\n{}iinc 3 1\niload_3\naload_1\narraylength\nif_icmplt l{n}\n",
                    add(n)
                )
            })
        },
    },
    Shape {
        name: "LoopNest",
        size: 400,
        body: |count| {
            let close =
                |n| format!("iinc {0} 1\niload {0}\naload_1\narraylength\niconst_2\nishr\nif_icmplt l{n}\n", n + 3);
            each(count, |n| format!("iconst_0\nistore {}\nl{n}:\n{}", n + 3, add(n)))
                + &each(count, |n| close(count - 1 - n))
        },
    },
    Shape {
        name: "Irreducible",
        size: 1200,
        body: |count| {
            let jump = |n| {
                format!(
                    "iinc 3 -1\niload_3\nifle s{n}\niload_2\niconst_1\niand\nifeq b{}\ns{n}:\n",
                    (n * 37 + 11) % count
                )
            };
            format!("bipush 50\nistore_3\n{}", each(count, |n| format!("b{n}:\n{}{}", add(n), jump(n))))
        },
    },
    Shape {
        name: "LiveLocals",
        size: 2000,
        body: |count| {
            each(count, |n| format!("{}iload_2\nistore {}\n", add(n), n + 3))
                + &each(count, |n| format!("iload {}\ninvokestatic Big twice (I)I\niload_2\nixor\nistore_2\n", n + 3))
        },
    },
    Shape {
        name: "Handlers",
        size: 2400,
        body: |count| {
            let handler =
                |n| format!("h{n}:\npop\niinc 2 1\nn{n}:\n.catch t{n} h{n} h{n} java/lang/RuntimeException\n");
            each(count, |n| {
                format!(
                    "t{n}:\niload_2\niload_0\nsipush {n}\nisub\nidiv\niload_2\niadd\nistore_2\ngoto n{n}\n{}",
                    handler(n)
                )
            })
        },
    },
];

impl Shape {
    /// Writes the class `Big`, whose `run()` calls the shape, at full size divided by `divisor`.
    pub fn write(&self, divisor: usize) -> Result<PathBuf> {
        let folder = workspace::target().join("scale").join(format!("{}-{divisor}", self.name));
        let source = folder.join("Big").with_extension(assembler::EXTENSION);
        let call = |x| format!("sipush {x}\niconst_4\nnewarray int\ninvokestatic Big f (I[I)I\n");
        let text = format!(
            ".class Big public\n.method twice (I)I static\niload_0\niload_0\niadd\nireturn\n\
             .method run ()I public static\n{}{}iadd\nireturn\n\
             .method f (I[I)I static\niload_0\nistore_2\n{}iload_2\nireturn\n",
            call(7),
            call(1001),
            (self.body)(self.size / divisor)
        );
        fs::create_dir_all(folder)?;
        fs::write(&source, text)?;
        Ok(source)
    }
}

/// Prints each tier's compile time at a quarter of the size and at full size. Linear growth is 4.
pub fn measure(binary: &Path) -> Result<()> {
    let sunda = Sunda::new(binary, &Jdk::find()?);
    let mut oracle = Oracle::new(&sunda.jdk);
    println!("| Shape | Bytes | baseline, ms | Growth | opt, ms | Growth |\n|---|--:|--:|--:|--:|--:|");
    for shape in SHAPES {
        let mut measure = |tier: &str, divisor| -> Result<[f64; 2]> {
            let source = shape.write(divisor)?;
            let classes = source.with_file_name("");
            fixture::build(&mut oracle, &source, &classes)?;
            let call = Call { classes, class: "Big".into(), words: Vec::new() };
            let run = sunda.run("compile", &words(&format!("--tier {tier}")), &call)?;
            anyhow::ensure!(run.process.code() == Some(0), "{}", run.process);
            Ok([
                run.statistic(&format!("tiers.{tier}.bytecode_bytes"))?,
                run.statistic(&format!("tiers.{tier}.seconds"))?,
            ])
        };
        let mut measure = |tier: &str, divisor| -> Result<[f64; 2]> {
            let runs = (0..RUNS).map(|_| measure(tier, divisor)).collect::<Result<Vec<_>>>()?;
            Ok(runs.into_iter().min_by(|x, y| x[1].total_cmp(&y[1])).expect("there are runs"))
        };
        print!("| {} | {} |", shape.name, measure("baseline", 1)?[0]);
        for tier in ["baseline", "opt"] {
            let ([_, quarter], [_, full]) = (measure(tier, 4)?, measure(tier, 1)?);
            print!(" {:.1} | {:.1} |", full * 1e3, full / quarter);
        }
        println!();
    }
    Ok(())
}
