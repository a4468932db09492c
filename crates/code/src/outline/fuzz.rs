//! Properties of the outline.

use shepherd_fuzz::{Inputs, parts, target};

use super::{Lexis, read, tokens};

target!(
    fuzz_outline,
    |input| {
        let [text] = parts(input);
        for lexis in ["java", "cpp", "cs", "rb", "php", "lua", "sh", "rs", "hs"].map(Lexis) {
            let outline = read(&text, lexis);
            assert!(outline.all().all(|it| text.get(it.range()) == Some(it.text)));
            // What an outline left out could change unseen.
            let kept =
                outline.all().filter(|it| matches!(it.kind, "identifier" | "number" | "string"));
            let tokens = tokens::tokens(&text, lexis);
            let words =
                tokens.iter().filter(|it| matches!(it.kind, "identifier" | "number" | "string"));
            assert!(kept.map(|it| it.range()).eq(words.map(|it| it.bytes.clone())));
        }
    },
    Inputs {
        seeds: &[
            "class A {\n  @Test(a = {1, 2})\n  void b() { c(\"d\", 'e'); /* f */ }\n}\n",
            "it 'a' do |b|\n  c(<<~D, /e/)\n    f\n  D\nend\n=begin\n",
            "#if A \\\n B\nTEST(a, b)\n{\n  c(R\"x(d)x\");\n}\n#endif\n",
            "/** @test */\n#[A]\nit('a', function()\n  b([[c]]) --[[ d ]]\nend)\n",
        ],
        words: &[
            "(", ")", "[", "]", "{", "}", "\"", "'", "\"\"\"", "\\", "\n", "\n  ", ";", ",", "@",
            "#", "/*", "*/", "<<A\n", "end", "é", "r#\"", "{-",
        ],
    }
);
