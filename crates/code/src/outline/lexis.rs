//! How each family of languages writes comments, strings and marks.

/// An extension that is not listed is read as Java is.
#[derive(Clone, Copy)]
pub struct Lexis<'e>(pub &'e str);

impl Lexis<'_> {
    /// Whether the extension is one of `list`, which has spaces between them.
    pub fn is(self, list: &str) -> bool {
        list.split(' ').any(|it| it == self.0)
    }

    pub fn is_shell(self) -> bool {
        self.is("sh bash bats zsh")
    }

    pub fn has_preprocessor(self) -> bool {
        self.is("c cc cpp cxx h hh hpp hxx m mm cs fs vb swift")
    }

    /// Whether `a = 1` in a function makes a variable of its own.
    pub fn assignment_declares(self) -> bool {
        self.is("py rb cr php ex exs erl r jl ps1")
    }

    /// Whether `use A` hands its options to code in `A`.
    pub fn runs_imports(self) -> bool {
        self.is("pl pm t ex exs")
    }

    pub(super) fn line_comments(self) -> &'static [&'static str] {
        match self.0 {
            "php" => &["//", "#"],
            "lua" | "hs" | "elm" => &["--"],
            "clj" | "cljs" | "cljc" => &[";"],
            "erl" => &["%"],
            "vb" => &["'"],
            "ml" => &[],
            _ if self.is_shell() || self.is("py pyi rb cr pl pm t ex exs r jl nim ps1") => &["#"],
            _ => &["//"],
        }
    }

    pub(super) fn block_comment(self) -> Option<(&'static str, &'static str)> {
        Some(match self.0 {
            "hs" | "elm" => ("{-", "-}"),
            "ml" | "fs" => ("(*", "*)"),
            "jl" => ("#=", "=#"),
            "nim" => ("#[", "]#"),
            "ps1" => ("<#", "#>"),
            _ if self.line_comments().contains(&"//") => ("/*", "*/"),
            _ => return None,
        })
    }

    pub(super) fn nests_comments(self) -> bool {
        self.is("rs kt scala swift dart hs elm ml fs jl nim")
    }

    /// Elsewhere `'` holds one character, or quotes nothing.
    pub(super) fn has_single_quoted_strings(self) -> bool {
        self.is_shell()
            || self.has_patterns()
            || self.is("py pyi php lua groovy dart ex exs erl r ps1 sol")
    }

    /// Whether `/a/` is a regular expression.
    pub(super) fn has_patterns(self) -> bool {
        self.is("rb cr pl pm t js jsx mjs cjs ts tsx mts cts")
    }

    /// What opens code within a string that `quote` delimits. It ends at its `}`.
    pub(super) fn interpolation(self, quote: char) -> Option<&'static str> {
        match quote {
            '"' if self.is("rb cr ex exs") => Some("#{"),
            '"' if self.is("kt groovy dart") => Some("${"),
            '`' if self.has_patterns() => Some("${"),
            _ => None,
        }
    }

    pub(super) fn has_here_documents(self) -> bool {
        self.is_shell() || self.is("rb cr pl pm t php")
    }

    /// Whether a statement goes on over lines until its `;`.
    pub fn needs_semicolons(self) -> bool {
        self.is("java c cc cpp cxx h hh hpp hxx m mm cs php rs dart zig sol pl pm t")
    }

    /// Whether an attribute, an annotation or a decorator may start with this token.
    pub(super) fn starts_a_mark(self, token: &str) -> bool {
        match token {
            "@" => {
                !self.is_shell() && !self.is("rb cr pl pm t ex exs jl m mm zig ps1 clj cljs cljc")
            }
            "[" => self.is("cs fs"),
            "#" => self.is("rs php"),
            _ => false,
        }
    }
}
