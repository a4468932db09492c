use shepherd_secrets::{Masker, contains_mask, find_credentials, is_credential_variable};

use crate::{MASK, noise};

fn found(text: &str) -> Vec<(String, &str)> {
    find_credentials(text)
        .into_iter()
        .map(|credential| (credential.kind.to_string(), &text[credential.range]))
        .collect()
}

fn private_key(line_start: &str, line_end: &str) -> String {
    let armour = |word| format!("-----{word} RSA PRIVATE KEY-----");
    [armour("BEGIN"), noise(64), noise(64), noise(10) + "==", armour("END")]
        .map(|line| format!("{line_start}{line}{line_end}"))
        .concat()
}

#[test]
fn issued_keys_are_found_whole_in_any_surroundings() {
    let keys = [
        ("Anthropic API key", format!("sk-ant-api03-{}", noise(80))),
        ("OpenAI API key", format!("sk-proj-{}_{}", noise(30), noise(30))),
        ("model provider API key", format!("sk-{}", noise(32))),
        ("GitHub token", format!("ghp_{}", noise(36))),
        ("AWS access key", format!("AKIA{}", noise(16).to_uppercase())),
        ("SendGrid key", format!("SG.{}.{}", noise(22), noise(43))),
        ("JSON web token", format!("eyJ{0}.eyJ{0}.{0}", noise(30))),
    ];
    for (kind, key) in &keys {
        for (before, after) in [
            ("", ""),
            ("é \"", "\"é"),
            ("a\\n", "\\n"),
            ("?k%3D", "&b"),
            ("token = '", "'"),
            ("is ", "."),
        ] {
            assert_eq!(
                found(&format!("{before}{key}{after}")),
                [((*kind).to_owned(), key.as_str())]
            );
        }
    }
}

#[test]
fn random_literals_under_secret_names_are_found() {
    let value = noise(24);
    for line in [
        "password = \"@\"",
        "\"clientSecret\": \"@\",",
        "export GITEA_TOKEN=@",
        "api_key: @",
        "apiKey := `@`",
        "const API_KEY: &str = \"@\";",
        "env['SECRET_KEY'] = '@'",
        "Authorization: Bearer @",
        "/x?access_token=@&y=1",
    ] {
        assert_eq!(
            found(&line.replace('@', &value)),
            [("hard-coded secret".to_owned(), value.as_str())],
            "{line}"
        );
    }
}

#[test]
fn only_the_password_of_a_url_is_masked() {
    let url = |password: &str| format!("postgres://app:{password}@db.internal:5432/app");
    assert_eq!(Masker::default().mask(&url("hunter@22")), url(MASK));
    let in_properties = |password: &str| format!(r"http\://me\:{password}@corp\:80/m2/.error=");
    assert_eq!(Masker::default().mask(&in_properties("hunter22")), in_properties(MASK));
}

#[test]
fn ordinary_code_and_placeholders_raise_no_alarm() {
    let lines = [
        "let token = lexer.next_token_or_eof2();",
        "password = os.environ['DATABASE_PASSWORD']",
        "secret: ${{ secrets.DEPLOY_KEY_2024 }}",
        "api_key = \"your-api-key-goes-here-1\"",
        "token: Token::Utf8Literal2x4",
        "password: \"must be 8 characters\"",
        "class=\"sk-fading-circle-spinner-large-2\"",
        "task-1234567890123456789012345",
        "postgres://postgres:postgres@localhost/db",
        "https://user:${PASSWORD}@host",
        "https://host:8080/a@b",
        "token = self.base64UrlEncodedSha256Token",
        "secret = \"projects/123/secrets/db-password\"",
        "checksum = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\"",
        "if line == \"-----BEGIN PRIVATE KEY-----\" { read_until(\"-----END PRIVATE KEY-----\") }",
    ];
    let documented = [format!("AKIA{}", "IOSFODNN7EXAMPLE"), format!("ghp_{}", "x".repeat(36))];
    for line in lines.into_iter().chain(documented.iter().map(String::as_str)) {
        assert_eq!(found(line), [], "{line}");
    }
}

#[test]
fn a_private_key_is_masked_line_by_line_however_it_is_laid_out() {
    for (start, end) in
        [("", "\n"), ("+", "\r\n"), ("  12 | ", "\n"), ("    \"", "\\n\" +\n"), ("", "\\n")]
    {
        let text = private_key(start, end);
        let masked = Masker::default().mask(&text);
        assert!(!masked.contains(&noise(4)), "{masked}");
        assert_eq!(masked.lines().count(), text.lines().count());
        assert!(masked.lines().all(|line| line.starts_with(start)), "{masked}");
        assert!(masked.contains("-----END RSA"), "{masked}");
    }
}

#[test]
fn known_values_are_masked_in_any_shape_and_never_shown() {
    let masker = Masker::new(["plain words key", "none", ""]);
    assert_eq!(masker.mask("none but plain words key."), format!("none but {MASK}."));
    assert!(contains_mask(&masker.mask("plain words key")));
    assert!(!format!("{masker:?}").contains("plain"));
}

#[test]
fn credential_variables_are_told_from_build_settings() {
    for name in [
        "OPENAI_API_KEY",
        "GH_TOKEN",
        "AWS_ACCESS_KEY_ID",
        "PGPASSWORD",
        "SSH_AUTH_SOCK",
        "npm_config__authToken",
    ] {
        assert!(is_credential_variable(name), "{name}");
    }
    for name in
        ["PATH", "PWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYBOARD", "CARGO_HOME"]
    {
        assert!(!is_credential_variable(name), "{name}");
    }
}

#[test]
fn a_value_is_masked_by_its_name_or_place_in_any_syntax() {
    let forms = [
        "//host.test/:_auth=§",
        "npmAuthIdent: \"§\"",
        "<server><password>§</password></server>",
        "<DbPassword kind=\"plain\">\n  §\n</DbPassword>",
        "<add key=\"ClearTextPassword\" value=\"§\" />",
        "<name>db.password</name>\n<value>§</value>",
        "- name: DB_PASSWORD\n  value: §\n",
        "{\"name\":\"DB_PASSWORD\",\"value\":\"§\"}",
        "variable \"db_password\" {\n  type = string\n  default = \"§\"\n}",
        "define('DB_PASSWORD', '§');",
        "os.getenv(\"SMTP_PASS\", \"§\")",
        "process.env.DB_PASSWORD || '§'",
        "${DB_PASSWORD:-§}",
        "source.setPassword(\"§\");",
        "char password[] = \"§\";",
        "#define WIFI_PASSWORD \"§\"",
        "Server=db;User Id=sa;Pwd=§;",
        "spring.datasource.password=§\n",
        "password: §\n",
        "password: |\n  §\n",
        "ENV DB_PASSWORD §\n",
        "requirepass §\n",
        "run --password § --fast",
        "mysql -h db -p§ shop",
        "curl -u deploy:§ https://host.test",
        "docker login -u me -p § host.test",
        "HTTPBasicAuth('me', '§')",
        "CREATE USER me IDENTIFIED BY '§';",
        "me:§@tcp(db:3306)/shop",
        "kind: Secret\ndata:\n  anything: §\n",
        "stringData:\n  app.ini: |\n    §\nkind: Secret\n",
    ];
    for value in [&noise(16), "Winter-Otter-2026!", "hunter22"] {
        for form in forms {
            assert_eq!(Masker::default().mask(&form.replace('§', value)), form.replace('§', MASK));
        }
    }
    for (form, value) in [
        ("DB_PASSWORD = \"§\"", format!("${}", noise(16))),
        ("api_key = \"\"\"§\"\"\"", noise(24)),
        ("passphrase = '§'", "Blue7 horse Kettle9 moon".to_owned()),
        ("password: §\n", "correcthorsebattery".to_owned()),
        ("password: §\n", format!("Ab3&{}", noise(12))),
        ("kind: Secret # db\ndata: # base64\n  a: §\n", noise(8)),
        ("kind: Secret\nstringData: {§}\n", "a: words".to_owned()),
    ] {
        assert_eq!(Masker::default().mask(&form.replace('§', &value)), form.replace('§', MASK));
    }
    for value in [&noise(16), "WinterLake1234!"] {
        for form in [
            "SECRET_KEY = (\n    '§'\n)",
            "API_KEYS = [\"§\"]",
            "let password = String::from(\"§\");",
            "jwt.sign(payload, '§')",
            "new PDO($dsn, 'root', '§')",
            "echo § | docker login --password-stdin",
            "**Password:** §",
            "\"//host.test/:_authToken\" \"§\"",
        ] {
            assert_eq!(Masker::default().mask(&form.replace('§', value)), form.replace('§', MASK));
        }
    }
    let key = "9f2c7a41d08be356".repeat(2);
    for form in ["AZURE_OPENAI_KEY = \"§\"", "?sv=1&sig=§", "https://§@host.test", "Bearer §\n"]
    {
        assert_eq!(Masker::default().mask(&form.replace('§', &key)), form.replace('§', MASK));
    }
}

#[test]
fn masking_hides_no_logic() {
    for line in [
        "login(user, password=password1)",
        "password = hash256(salt)",
        "password = form.password2",
        "self.token = tokens[1]",
        "if password == confirmation:",
        "fields = [\"password\", \"username\", \"token\", \"address_line_1\"]",
        "PASSWORD_FIELD = \"user_password\"",
        "RESET_PASSWORD = \"ResetPassword\"",
        "'password' => 'required|min:8'",
        "password: z.string().min(8),",
        "\"jsonwebtoken\": \"^9.0.2\",",
        "password: /run/secrets/db1\n",
        "secret: &default_secret1\n",
        "<label for=\"password\">Password</label>",
        "private_key: Ed25519PrivateKey,",
        "kind: ConfigMap\ndata:\n  level: debug1\n---\nkind: Secret\n",
        "  kind: 'Secret',\n  data: {\n    a: encode(\"x\"),\n  },",
        "docker run -p 8080:8080 -u 1000:100000 image",
        "The password must hold 12 characters.",
    ] {
        assert_eq!(Masker::default().mask(line), line);
    }
}

#[test]
fn a_doubtful_value_is_masked_and_is_no_finding() {
    for line in ["password: hunter22\n".to_owned(), format!("cacheKey = '{}'", noise(32))] {
        assert!(contains_mask(&Masker::default().mask(&line)) && found(&line).is_empty(), "{line}");
    }
}

#[test]
fn a_value_on_the_next_line_or_full_of_punctuation_is_masked() {
    let random = noise(24);
    for (text, value) in [
        ("apiKey:\n    \"~\",\n", random.as_str()),
        ("api_keys:\n  - ~\n  - '~'\n", &random),
        ("password: ~\n", "myDog2019"),
        ("password: ~\n", "Summer.2024"),
        ("PASSWORD = \"~\"\n", "&Winter2024x"),
        ("SECRET_KEY = \"~\"\n", "k#v(wzz!x@err^t)uui&oap*ess$df=gah+jl%qam-n_bxx"),
    ] {
        assert_eq!(Masker::default().mask(&text.replace('~', value)), text.replace('~', MASK));
    }
    for code in ["if not password:\n    raise Refused\n", "password:\n  minimum-length: 12\n"] {
        assert_eq!(Masker::default().mask(code), code);
    }
}
