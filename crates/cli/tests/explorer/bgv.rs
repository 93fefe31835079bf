//! A strict reader of BGV 7.0, which must take both Sunda's files and Graal's own to their last byte.

use std::collections::HashMap;
use std::io::Read;

use crate::{HERE, bytes};

#[derive(Clone, Debug, Default)]
struct Entry {
    tag: u8,
    text: String,
    /// For a node class, whether each input and then each successor is a list.
    edges: Vec<bool>,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub title: String,
    pub nodes: HashMap<i32, Node>,
    pub blocks: usize,
    pub scheduled: Vec<i32>,
}

#[derive(Debug)]
pub struct Node {
    pub class: String,
    pub properties: HashMap<String, String>,
    pub edges: Vec<i32>,
}

struct Reader<'a> {
    rest: &'a [u8],
    pool: HashMap<u16, Entry>,
}

pub fn read(file: &[u8]) -> Vec<Graph> {
    let mut reader = Reader { rest: file.strip_prefix(b"BIGV\x07\x00").unwrap(), pool: HashMap::new() };
    let (mut graphs, mut depth) = (Vec::new(), 0);
    while !reader.rest.is_empty() {
        match reader.byte() {
            0 => {
                reader.entries(3);
                reader.int();
                reader.properties();
                depth += 1;
            }
            1 => {
                reader.int();
                let title = reader.text();
                let arguments: Vec<_> = (0..reader.int()).map(|_| reader.property()).collect();
                let title = arguments.iter().fold(title, |title, argument| title.replacen("%s", argument, 1));
                graphs.push(Graph { title, ..reader.graph() });
            }
            2 => depth -= 1,
            3 => _ = reader.properties(),
            other => panic!("no record starts with {other}"),
        }
    }
    assert_eq!(depth, 0);
    graphs
}

impl Reader<'_> {
    fn take(&mut self, count: usize) -> &[u8] {
        self.rest.split_off(..count).unwrap()
    }

    fn byte(&mut self) -> u8 {
        self.take(1)[0]
    }

    fn short(&mut self) -> u16 {
        u16::from_be_bytes(self.take(2).try_into().unwrap())
    }

    fn int(&mut self) -> i32 {
        i32::from_be_bytes(self.take(4).try_into().unwrap())
    }

    fn counted(&mut self, size: usize) -> &[u8] {
        let count = self.int().max(0);
        self.take(count as usize * size)
    }

    fn text(&mut self) -> String {
        String::from_utf8(self.counted(1).to_vec()).unwrap()
    }

    fn entries(&mut self, count: usize) -> String {
        (0..count).filter_map(|_| Some(self.entry()?.text)).collect::<Vec<_>>().join(" ")
    }

    fn entry(&mut self) -> Option<Entry> {
        match self.byte() {
            5 => None,
            0 => {
                let (id, tag) = (self.short(), self.byte());
                let entry = self.new_entry(tag);
                self.pool.insert(id, entry.clone());
                Some(entry)
            }
            tag => {
                let id = self.short();
                assert_eq!(self.pool[&id].tag, tag);
                Some(self.pool[&id].clone())
            }
        }
    }

    fn new_entry(&mut self, tag: u8) -> Entry {
        let mut edges = Vec::new();
        let text = match tag {
            1 => self.text(),
            2 => format!("{} {}", self.entries(1), self.int()),
            3 => {
                let name = self.text();
                let values = if self.byte() == 1 { self.int() } else { 0 };
                self.entries(values as usize);
                name
            }
            4 => (self.entries(3), self.int(), self.counted(1)).0,
            6 => {
                let (class, _template) = (self.entries(1), self.text());
                for entries in [2, 1] {
                    (0..self.short()).for_each(|_| edges.push((self.byte() == 1, self.entries(entries)).0));
                }
                class
            }
            7 => (self.entries(3), self.int()).0,
            8 => {
                let parameters = self.short();
                self.entries(usize::from(parameters) + 1)
            }
            9 => {
                let mut text = format!("{} @{}", self.entries(1), self.int());
                while let Some(file) = self.entry() {
                    let (_language, line, _span) = (self.text(), self.int(), self.take(8));
                    text += &format!(" {}:{line}", file.text);
                }
                self.entry();
                text
            }
            10 => format!("{} {}", self.int(), self.entries(1)),
            _ => panic!("no entry has the tag {tag}"),
        };
        Entry { tag, text, edges }
    }

    fn property(&mut self) -> String {
        match self.byte() {
            0 => self.entries(1),
            1 | 4 => self.int().to_string(),
            2 | 3 => format!("{:?}", self.take(8)),
            truth @ (5 | 6) => (truth == 5).to_string(),
            7 => match self.byte() {
                0 => {
                    let count = self.int();
                    self.entries(count as usize)
                }
                kind => format!("{:?}", self.counted(if kind == 1 { 4 } else { 8 })),
            },
            8 => self.graph().title,
            other => panic!("no property has the tag {other}"),
        }
    }

    fn properties(&mut self) -> HashMap<String, String> {
        (0..self.short()).map(|_| (self.entries(1), self.property())).collect()
    }

    fn graph(&mut self) -> Graph {
        self.properties();
        let mut graph = Graph::default();
        for _ in 0..self.int() {
            let (id, class, _has_predecessor) = (self.int(), self.entry().unwrap(), self.byte());
            let (properties, mut edges) = (self.properties(), Vec::new());
            for is_list in class.edges {
                let count = if is_list { self.short() } else { 1 };
                edges.extend((0..count).map(|_| self.int()).filter(|&id| id >= 0));
            }
            graph.nodes.insert(id, Node { class: class.text, properties, edges });
        }
        graph.blocks = self.int() as usize;
        for _ in 0..graph.blocks {
            self.int();
            (0..self.int()).for_each(|_| graph.scheduled.push(self.int()));
            self.counted(4);
        }
        assert!(graph.nodes.values().flat_map(|node| &node.edges).all(|id| graph.nodes.contains_key(id)));
        graph
    }
}

/// The file is GraalVM 23.0's dump, with `-Dgraal.Dump=:1 -Dgraal.PrintGraph=File`, of a method with one loop.
#[test]
fn the_reader_takes_graals_own_file() {
    let mut file = Vec::new();
    flate2::read::GzDecoder::new(std::fs::File::open(format!("{HERE}/graal.bgv.gz")).unwrap())
        .read_to_end(&mut file)
        .unwrap();
    let graphs = read(&file);
    assert!(graphs.len() > 3 && graphs.iter().any(|graph| graph.blocks > 0));
    assert!(graphs[0].nodes.values().any(|node| node.class.ends_with(".LoopBeginNode")));
}

#[test]
fn a_file_has_each_phase_with_labels_categories_and_lines() {
    let graphs = read(&bytes("graph demo.Shapes dot --format bgv"));
    let titles: Vec<_> = sunda::phases().iter().map(|phase| format!("After phase {phase}")).collect();
    assert_eq!(graphs.iter().map(|graph| &graph.title).collect::<Vec<_>>(), titles.iter().collect::<Vec<_>>());
    let product = graphs[0].nodes.values().find(|node| node.properties["label"] == "Mul").unwrap();
    assert_eq!((product.edges.len(), &*product.properties["category"]), (2, "floating"));
    assert!(product.properties["nodeSourcePosition"].ends_with("Shapes.java:27"), "{product:?}");
    assert!(graphs[0].blocks >= 4);
    assert!(graphs.iter().all(|graph| graph.scheduled.iter().all(|id| graph.nodes.contains_key(id))));
}
