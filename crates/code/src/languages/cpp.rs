//! C++: GoogleTest, Catch2, doctest and Boost.Test, which declare tests as C's frameworks do.

use super::c::{self, C};
use super::{Language, Syntax};
use crate::mutants::table::Mutations;
use crate::syntax::Shape;

pub(super) const CPP: Language = Language {
    name: "C++",
    // A `.h` file may be in either language, and this grammar reads nearly all of C.
    extensions: "cc cpp cxx h hh hpp hxx",
    grammar: || tree_sitter_cpp::LANGUAGE.into(),
    syntax: Syntax {
        kinds: &[
            ("string", "string_literal"),
            ("verbatim", "char_literal raw_string_literal"),
            ("opaque", "preproc_arg"),
            ("call", "call_expression"),
            ("arguments", "argument_list"),
            ("member_expression", "field_expression qualified_identifier"),
            ("generic_function", "template_function template_method"),
            ("lambda", "lambda_expression"),
            ("variable_declaration", "declaration field_declaration type_definition"),
            ("variable_declarator", "init_declarator"),
            ("assignment", "assignment_expression"),
            ("namespace", "namespace_definition linkage_specification"),
            ("class_body", "field_declaration_list"),
            ("parenthesized_expression", "condition_clause"),
            ("for_statement", "for_range_loop"),
            ("block", "compound_statement"),
            ("array", "initializer_list"),
        ],
        reshape,
        ..C.syntax
    },
    mutations: Mutations {
        truth: ["false", "true"],
        nothing: "if (false)",
        default: |_, _| Some("{}".to_owned()),
        ..C.mutations
    },
    ..C
};

fn reshape(shape: Shape) -> Shape {
    match (shape.kind, &*shape.parts) {
        ("class_body", _) => shape.without(&[":"]),
        ("template_declaration", [head @ .., declared]) if !declared.parts.is_empty() => {
            let head = shape.grouping("template", head.to_vec());
            shape.with_parts(declared.kind, [&[head], &*declared.parts].concat())
        }
        _ => c::reshape(shape),
    }
}
