//! A model server with a private certificate, as `openssl req` makes them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Ran, Shepherd};

/// Answers every request with "Fine", as the holder of `NAME.pem` and `NAME.key`.
fn serve(name: &Path) -> String {
    let certificate = CertificateDer::from_pem_file(name.with_extension("pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(name.with_extension("key")).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![certificate], key);
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            let mut stream = BufReader::new(StreamOwned::new(connection, socket));
            let head =
                stream.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
            let lengths =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let Some(length) = lengths.last() else { continue };
            stream.read_exact(&mut vec![0; length]).unwrap();
            let body = r#"{"choices": [{"message": {"content": "Fine"}}]}"#;
            write!(
                stream.get_mut(),
                "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    url
}

#[test]
#[ignore = "needs openssl"]
fn real_certificates_are_trusted_only_if_named_and_for_the_right_host() {
    let repo = TestRepo::with_files(&[("a", "1\n")]);
    let folder = repo.home().to_owned();
    let here = "-addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [
        ("ca", String::new()),
        ("signed", format!("{here} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE")),
        ("own", here.to_owned()),
        ("elsewhere", "-addext subjectAltName=DNS:other.test".to_owned()),
    ] {
        let words = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        Ran::of(repo.command("openssl").current_dir(&folder).args(words.split_whitespace()))
            .exits(0);
    }
    for (served, trusted, is_accepted) in [
        ("signed", "ca", true),
        ("own", "own", true),
        ("own", "ca", false),
        ("elsewhere", "elsewhere", false),
    ] {
        let url = serve(&folder.join(served));
        let mut command = repo.shepherd_command(&["-p", "hi", "--model", "m", "--base-url", &url]);
        let ran = Ran::of(command.env("SSL_CERT_FILE", folder.join(trusted).with_extension("pem")));
        assert_eq!(ran.code == 0, is_accepted, "{served} with {trusted}: {ran:?}");
        ran.says(if is_accepted { "Fine" } else { "SSL_CERT_FILE" });
    }
}
