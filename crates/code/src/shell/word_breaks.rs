//! Checks that the grammar cut a script into the words that bash would.
//!
//! It does not always. It skips an escaped blank as white space, so it takes `ls \ #; rm x` for `ls`
//! and a comment, and it loses a word that ends in `$`.

use tree_sitter::Node;

pub(super) fn are_as_in_bash(root: Node<'_>, source: &str) -> bool {
    let is_blank = |gap: Option<&str>| {
        gap.is_none_or(|gap| gap.replace("\\\n", "").chars().all(|c| " \t\n".contains(c)))
    };
    let (mut ahead, mut read_up_to) = (vec![root], 0);
    while let Some(node) = ahead.pop() {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        if !is_well_formed(node, &children, source) {
            return false;
        }
        if !children.is_empty() && !matches!(node.kind(), "string" | "heredoc_body") {
            ahead.extend(children.into_iter().rev());
        } else if is_blank(source.get(read_up_to..node.start_byte())) {
            read_up_to = node.end_byte();
        } else {
            return false;
        }
    }
    is_blank(source.get(read_up_to..))
}

fn is_well_formed(node: Node<'_>, children: &[Node<'_>], source: &str) -> bool {
    let touch = |[left, right]: &[Node<'_>; 2]| left.end_byte() == right.start_byte();
    let mut neighbours = children.array_windows();
    match node.kind() {
        "command" => {
            children.iter().all(Node::is_named)
                && neighbours.all(|pair| !touch(pair) || pair[1].kind().ends_with("_redirect"))
        }
        "concatenation" | "variable_assignment" => neighbours.all(touch),
        "word" => !has_bare_break(source.get(node.byte_range()).unwrap_or_default()),
        "comment" => {
            let before = source.get(..node.start_byte()).unwrap_or_default();
            before.is_empty() || before.ends_with([' ', '\t', '\n', ';', '&', '|', '(', ')'])
        }
        _ => true,
    }
}

/// Whether an unquoted word holds something at which bash would end it or start a quotation.
fn has_bare_break(word: &str) -> bool {
    let mut chars = word.chars();
    while let Some(char) = chars.next() {
        if char == '\\' {
            chars.next();
        } else if " \t\n;&|<>()'\"".contains(char) {
            return true;
        }
    }
    false
}
