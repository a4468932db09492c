//! Properties of the readers of build files.

use shepherd_fuzz::{Inputs, parts, target};
use shepherd_repo::RepoPath;

use super::{Dialect, Format, News, compare};

target!(
    fuzz_build_files,
    |input| {
        let [text] = parts(input);
        let added = RepoPath::parse("sum_test.c").unwrap();
        let news = News::new(&[(&added, true)], "", false);
        let scripts = [Dialect::Slashes, Dialect::Hashes, Dialect::GoModule].map(Format::Script);
        for format in [Format::CMake, Format::Make, Format::Xml].into_iter().chain(scripts) {
            let Some(entries) = format.read(&text, &news) else { continue };
            assert!(entries.iter().all(|entry| text.get(entry.bytes.clone()).is_some()));
            let same = compare(&entries, &entries, &[""; 0]).unwrap();
            assert_eq!(same.without_tests(&text), text);
        }
    },
    Inputs {
        seeds: &[
            "add_executable(t sum_test.c) #[=[ a ]=]\nadd_test(NAME t COMMAND t)\nset(SRCS \"a.c\")",
            "SRCS += a.c \\\n b.c\nsum_test: sum_test.c\n\t$(CC) -o $@ $^\n",
            "<Project><ItemGroup><Compile Include=\"a.cs\"/></ItemGroup></Project>",
            "dependencies {\n  api('a:b:1') // c\n}\nt = executable('t', 'sum_test.c')\n",
        ],
        words: &[
            "(", ")", "[[", "]]", "#", "\"", "'", "\\\n", "\n", "\t", ":", "+=", "<", "/>", "</",
            "é", "/*", "*/", "$(", "\u{feff}", "sum_test",
        ],
    }
);
