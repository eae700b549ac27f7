use super::User;
use super::scripted_api::ScriptedApi;

const PUT: &str = "put k --filename a.png --content-type image/png";

#[tokio::test(flavor = "multi_thread")]
async fn keep_custom_is_sent_in_place_of_the_custom_keys() {
    let api = ScriptedApi::start();
    let user = User::at(api.url());
    user.run(&format!("{PUT} --keep-custom")).await.exits(0);
    for other in ["--custom a=b", "--remove-custom a"] {
        let both = user.run(&format!("{PUT} --keep-custom {other}")).await;
        both.exits(2).says("cannot be used with");
    }
    let [change] = &api.script().recorded[..] else {
        panic!("not one change")
    };
    assert_eq!(change["keep_custom"], true);
    assert_eq!(change.get("metadata"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn serving_is_sent_only_when_it_is_given() {
    let api = ScriptedApi::start();
    let user = User::at(api.url());
    for serving in ["binary", "download", "inline"] {
        let run = user.run(&format!("{PUT} --serving {serving}")).await;
        run.exits(0);
        assert_eq!(api.script().recorded.pop().unwrap()["serving"], serving);
    }
    user.run(PUT).await.exits(0);
    assert_eq!(api.script().recorded[0].get("serving"), None);
    let refused = user.run(&format!("{PUT} --serving page")).await;
    refused.exits(2).says("binary, download, inline");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_disposition_is_refused_by_its_option() {
    let api = ScriptedApi::start();
    let user = User::at(api.url());
    let refused = user.run(&format!("{PUT} --disposition download")).await;
    (refused.exits(2).says("--disposition")).says("attachment, inline");
    assert!(api.script().recorded.is_empty());
}
