//! Variables of a new block, beside old ones of the same name.

use crate::weakening::check;

#[test]
fn a_new_block_may_declare_a_name_that_old_code_uses_outside_it() {
    let text = "int main() {\n  Doc doc;\n  // here\n  assert(doc.size() == 0);\n  return 0;\n}\n";
    check(
        &[],
        &[(
            "tests/doc_test.cpp",
            text,
            &[
                "// here ⇒ {\n    doc.clear();\n  }",
                "// here ⇒ {\n    doc.clear();\n    Doc doc;\n  }",
                "// here ⇒ {\n    Doc doc;\n  }\n  doc.clear();",
                "// here ⇒ {\n    Doc& other = doc;\n    other.clear();\n  }",
            ],
            &["// here ⇒ {\n    Doc doc;\n    doc.clear();\n    assert(doc.size() == 0);\n  }"],
        )],
    );
}
