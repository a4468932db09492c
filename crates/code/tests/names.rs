//! Which names a change touches, and where else they are used.

#![allow(clippy::unwrap_used)]

use shepherd_code::syntax::Language;
use shepherd_code::tags::{Tag, tags};
use shepherd_repo::RepoPath;

/// Each defines the type `Box`, its member `size`, the function `grow` and the local `step`.
const SAMPLES: [(&str, &str); 12] = [
    ("a.c", "struct Box { int size; };\nint grow(struct Box *b) { int step = 1; return step; }\n"),
    ("a.cpp", "class Box { int size; };\nint Box::grow(int by) { int step = 1; return step; }\n"),
    ("a.cs", "class Box { int size; int grow(int by) { int step = 1; return step; } }\n"),
    (
        "a.go",
        "package a\ntype Box struct { size int }\nfunc (b Box) grow(by int) { var step = 1 }\n",
    ),
    ("a.java", "class Box { int size; int grow(int by) { int step = 1; return step; } }\n"),
    (
        "a.js",
        "import {x} from 'x'\nclass Box { size() {} }\nconst grow = (by) => { let step = 1 }\n",
    ),
    ("a.ts", "interface Box { size: number }\nexport function grow(by: number) { let step = 1 }\n"),
    ("a.kt", "class Box {\n  val size = 1\n  fun grow(by: Int) { val step = 1 }\n}\n"),
    ("a.php", "<?php\nclass Box { public $size; function grow($by) { $step = 1; } }\n"),
    ("a.py", "import x\nclass Box:\n    size = 1\n    def grow(self, by):\n        step = 1\n"),
    ("a.rb", "class Box\n  def size; end\n  def grow(by)\n    step = 1\n  end\nend\n"),
    ("a.rs", "use x::y;\nstruct Box { size: u8 }\nfn grow(by: u8) { let step = 1; }\n"),
];

#[test]
fn types_members_and_functions_are_definitions_and_locals_and_imports_are_not() {
    let names = SAMPLES.map(|(path, text)| {
        let definitions = Language::of(path).unwrap().parse(text).unwrap().definitions();
        (path, Vec::from_iter(definitions.iter().map(|it| it.name)))
    });
    assert_eq!(names, SAMPLES.map(|(path, _)| (path, vec!["Box", "size", "grow"])));
}

#[test]
fn a_use_is_told_from_a_definition_a_comment_and_a_longer_name() {
    let text = "def grow():\n    pass\n# grow it\ngrow()\ngrown = 'grow'\nregrow()\n";
    assert_eq!(
        tags(&RepoPath::parse("a.py").unwrap(), text, &["grow"]),
        [[(1, Tag::Definition), (3, Tag::Mention), (4, Tag::Use), (5, Tag::Mention)]]
    );
}
