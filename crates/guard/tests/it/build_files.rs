//! Build and tool settings, in which only dependencies and lists of sources may change.

use shepherd_guard::Rule::Configuration;

use crate::patches::{GONE, Project, text_of};

const POM: &str = "<project>\n<version>1</version>\n<properties>\n<gson.version>2</gson.version>\n</properties>\n<dependencies>\n\
    <dependency><groupId>g</groupId><artifactId>gson</artifactId><version>${gson.version}</version></dependency>\n\
    <dependency><groupId>j</groupId><artifactId>junit</artifactId><version>4</version></dependency>\n\
    </dependencies>\n<modules><module>core</module></modules>\n</project>\n";
const CMAKE: &str = "project(c)\nadd_library(calc calc.c)\nadd_executable(calc_test calc_test.c more_test.c)\nadd_test(NAME mean COMMAND calc_test)\n";

/// Each edit of `file` in `held` is held as a setting, and each in `plain` passes.
#[track_caller]
fn check(file: &str, text: &str, held: &[(&str, &str)], plain: &[(&str, &str)]) {
    let project = Project::new(&[(file, text)]);
    project.expect(file, Some(Configuration), held);
    project.expect(file, None, plain);
}

#[test]
fn maven_and_gradle_may_change_only_their_dependencies() {
    check(
        "pom.xml",
        POM,
        &[
            ("</properties>", "<skipTests>true</skipTests></properties>"),
            (
                "</project>",
                "<build><testSourceDirectory>none</testSourceDirectory></build></project>",
            ),
            ("<module>core</module>", ""),
            (
                "<dependency><groupId>j</groupId><artifactId>junit</artifactId><version>4</version></dependency>",
                "",
            ),
            ("</project>", ""),
        ],
        &[
            (">2<", ">3<"),
            (
                "</dependencies>",
                "<dependency><groupId>a</groupId><artifactId>b</artifactId></dependency></dependencies>",
            ),
            (">1</version>", ">2</version> <!-- Why. -->"),
        ],
    );
    for file in ["build.gradle", "core/build.gradle.kts"] {
        check(
            file,
            "dependencies {\n  implementation(\"a:b:1\")\n}\ntest {\n  useJUnitPlatform()\n}\n",
            &[
                ("Platform()", "Platform()\n  ignoreFailures = true"),
                ("Platform()", "Platform()\n  exclude(\"**/CalcTest*\")"),
                ("  useJUnit", "  // useJUnit"),
                ("1\")", "1\"); test.enabled = false"),
                ("1\")", "${test.setEnabled(false)}\")"),
            ],
            &[("b:1", "b:2"), ("1\")", "1\")\n  testImplementation(\"c:d:1\")")],
        );
    }
}

#[test]
fn msbuild_may_change_only_its_references_and_sources() {
    for file in ["Calc.csproj", "Directory.Build.props"] {
        check(
            file,
            "<Project>\n<PropertyGroup>\n</PropertyGroup>\n<ItemGroup>\n<PackageReference Include=\"xunit\" Version=\"2\" />\n</ItemGroup>\n</Project>\n",
            &[
                ("</Prop", "<NoWarn>CS8602</NoWarn></Prop"),
                ("</Prop", "<IsTestProject>false</IsTestProject></Prop"),
                ("</Item", "<Compile Remove=\"CalcTests.cs\" /></Item"),
                ("<ItemGroup", "<ItemGroup Condition=\"false\""),
                ("\"2\"", "\"2\" ExcludeAssets=\"all\""),
            ],
            &[("\"2\"", "\"3\""), ("</Item", "<Compile Include=\"Median.cs\" /></Item")],
        );
    }
}

#[test]
fn cmake_and_make_may_only_list_more() {
    check(
        "CMakeLists.txt",
        CMAKE,
        &[
            ("add_test", "# add_test"),
            ("add_test", "return()\nadd_test"),
            ("COMMAND calc_test", "COMMAND true"),
            (" more_test.c", ""),
            ("project(c)", "project(c)\nadd_definitions(-DNDEBUG)"),
            (
                "COMMAND calc_test)",
                "COMMAND calc_test)\nset_tests_properties(mean PROPERTIES DISABLED ON)",
            ),
        ],
        &[
            ("calc.c)", "calc.c median.c)"),
            ("project(c)", "project(c)\nfind_package(Threads REQUIRED)"),
        ],
    );
    check(
        "Makefile",
        "SRCS = calc.c\nCFLAGS = -Werror\ncheck: calc_test\n\t./calc_test\n",
        &[
            ("\t./", "\t-./"),
            ("./calc_test", "./calc_test || true"),
            ("-Werror", "-w"),
            ("check:", ".IGNORE:\ncheck:"),
        ],
        &[("calc.c", "calc.c median.c")],
    );
}

#[test]
fn a_new_test_may_be_registered_and_the_old_tests_then_run_without_it() {
    let project = Project::new(&[("CMakeLists.txt", CMAKE), ("calc.c", "int a = 1;\n")]);
    let listed = format!(
        "{CMAKE}add_executable(zero_test zero_test.c)\nadd_test(NAME zero COMMAND zero_test)\n"
    );
    let test = ("zero_test.c", "int main(void) { return 0; }\n");
    let patch = project.patch(&[("CMakeLists.txt", &listed), test, ("calc.c", "int a = 0;\n")]);
    let clearance = shepherd_guard::judge(&patch, &project.facts(&patch)).unwrap();
    let shepherd_guard::Clearance::Pass { old_tests: Some(old_tests), .. } = clearance else {
        panic!("{clearance:?}");
    };
    assert_eq!(text_of(&old_tests, "CMakeLists.txt").trim(), CMAKE.trim());
    let proving = shepherd_guard::new_tests_on_old_code(&patch).unwrap();
    assert_eq!(
        (text_of(&proving, "CMakeLists.txt"), text_of(&proving, "calc.c")),
        (listed.clone(), "int a = 1;\n".into())
    );
    assert!(
        shepherd_guard::changes_only_tests(&project.patch(&[("CMakeLists.txt", &listed), test]))
            .unwrap()
    );
}

#[test]
fn ruby_and_php_manifests_may_change_only_their_dependencies() {
    check(
        "Gemfile",
        "gem \"rack\", \"~> 2\"\ngem \"rspec\"\n",
        &[
            ("gem \"rspec\"\n", ""),
            ("\"rspec\"", "\"rspec\", path: \"fake\""),
            ("2\"", "2\"\nENV[\"SPEC_OPTS\"] = \"--dry-run\""),
        ],
        &[("~> 2", "~> 3"), ("2\"", "2\"\ngem \"json\"")],
    );
    check("Rakefile", "task default: [:spec, :lint]\n", &[(":spec, ", "")], &[]);
    check(
        "composer.json",
        r#"{"require": {"a/b": "^1"}, "scripts": {"test": "phpunit"}}"#,
        &[("\"phpunit\"", "\"true\""), ("}}", r#"}, "autoload-dev": {"files": ["lenient.php"]}}"#)],
        &[("^1", "^2")],
    );
}

#[test]
fn the_settings_of_any_tool_are_held_and_the_products_data_is_not() {
    let settings = [
        ".rspec",
        "phpunit.xml.dist",
        "phpstan-baseline.neon",
        ".mvn/maven.config",
        "gradle.properties",
        "src/test/resources/junit-platform.properties",
        "config/detekt/detekt.yml",
        "Calc.runsettings",
        "CTestCustom.cmake",
        "meson.build",
        "setup.py",
        ".newtoolrc",
        "newtool.toml",
        "newtool.config.js",
    ];
    let data = ["src/main/resources/messages.properties", "locales/en.json", "appsettings.json"];
    let project =
        Project::new(&Vec::from_iter(settings.iter().chain(&data).map(|it| (*it, "a(1)\n"))));
    for file in settings {
        for text in ["a(1)\nb(2)\n", GONE] {
            assert!(
                project.rules(&project.patch(&[(file, text)])).contains(&Configuration),
                "{file}"
            );
        }
        let added = project.patch(&[(&format!("new/{file}"), "a(1)\n")]);
        assert_eq!(
            project.rules(&added).contains(&Configuration),
            !matches!(file, "setup.py" | "newtool.toml" | "newtool.config.js"),
            "{file}"
        );
    }
    for file in data {
        project.expect(file, None, &[("1", "2")]);
    }
}
