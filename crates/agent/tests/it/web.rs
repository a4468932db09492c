//! `web_fetch`, on servers of the test's own.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use shepherd_agent::{Agent, ToolEnd, ToolSet, ToolStatus};
use shepherd_testkit::http::{Response, Server};
use shepherd_testkit::model::Answer;
use shepherd_testkit::wait_until;

use crate::fixture::{Fixture, assert_holds};

fn allowed_to_reach(fixture: &Fixture, site: &Server) -> Agent {
    fixture.agent_with(|setup| {
        setup.tool_sets = vec![ToolSet::Net];
        setup.allowed_hosts = vec![site.address().to_string()];
    })
}

fn fetch(fixture: &Fixture, site: &Server, url: &str) -> ToolEnd {
    fixture.call(&mut allowed_to_reach(fixture, site), "web_fetch", json!({"url": url}))
}

#[test]
fn a_page_comes_back_as_text_and_a_failure_as_its_cause() {
    let site = Server::start(|request| match request.path.as_str() {
        "/" => Response::new(302, "").header("location", "/page"),
        "/page" => Response::new(200, "<script>hidden()</script><p>Some <b>words</b></p>")
            .header("content-type", "text/html"),
        "/loop" => Response::new(302, "").header("location", "/loop"),
        "/file" => Response::new(302, "").header("location", "file:///no-such-file"),
        "/long" => Response::new(200, format!("start\n{}end", "filler\n".repeat(50_000))),
        _ => Response::new(404, ""),
    });
    let fixture = Fixture::new(&[]);
    let output = |path| fetch(&fixture, &site, &format!("{}{path}", site.url())).output;
    assert_eq!(output("/").replace('*', "").trim(), "Some words");
    assert_holds(&output("/missing"), "404");
    assert_holds(&output("/loop"), "More than 5 redirects");
    assert_holds(&output("/file"), "only an http or https URL");
    let long = output("/long");
    assert!(long.len() < 33_000 && long.starts_with("start") && long.ends_with("end"));
}

#[test]
fn a_loopback_address_is_refused_after_a_redirect_too() {
    let private = Server::start(|_| Response::new(200, "private"));
    let target = private.url();
    let site = Server::start(move |_| Response::new(302, "").header("location", &target));
    let fixture = Fixture::new(&[]);
    for url in [private.url(), site.url(), format!("http://localhost:{}", private.address().port())]
    {
        let end = fetch(&fixture, &site, &url);
        assert_eq!(end.status, ToolStatus::Denied);
        assert_holds(&end.output, "private or local address");
    }
    assert_eq!((site.requests().len(), private.connections()), (1, 0));
}

#[test]
fn the_reads_of_one_step_run_together_and_report_in_call_order() {
    let arrived = AtomicUsize::new(0);
    let site = Server::start(move |request| {
        arrived.fetch_add(1, Ordering::SeqCst);
        wait_until(|| arrived.load(Ordering::SeqCst) == 2);
        Response::new(200, request.path.clone())
    });
    let fixture = Fixture::new(&[]);
    let url = |path| json!({"url": format!("{}{path}", site.url())});
    let step = Answer::call("web_fetch", url("/a"))
        .and_call("glob", json!({"pattern": "*"}))
        .and_call("web_fetch", url("/b"));
    let ends = fixture.step(&mut allowed_to_reach(&fixture, &site), step);
    assert_eq!(ends.iter().map(|end| &end.output).collect::<Vec<_>>(), ["/a", "README.md", "/b"]);
}
