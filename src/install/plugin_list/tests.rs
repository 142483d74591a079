use proptest::prelude::*;

use super::*;

/// Spells our name `US` in the tables below.
fn named(text: &str) -> String {
    text.replace("US", NAME)
}

fn add(text: &str) -> anyhow::Result<String> {
    set_listed(text, ENABLED, true)
}

fn drop_from(text: &str) -> String {
    set_listed(text, ENABLED, false).unwrap()
}

#[test]
fn adding_keeps_the_layout_and_removing_restores_it() {
    let cases = [
        ("", "plugins:\n  enabled:\n    - US\n"),
        ("# only a note\n", "# only a note\nplugins:\n  enabled:\n    - US\n"),
        ("---\n", "---\nplugins:\n  enabled:\n    - US\n"),
        (
            "p: 'as Hermes\n\n  wraps\n\n'\n",
            "p: 'as Hermes\n\n  wraps\n\n'\nplugins:\n  enabled:\n    - US\n",
        ),
        ("a: |\n  x", "plugins:\n  enabled:\n    - US\na: |\n  x"),
        ("plugins:\n  enabled: [\n    a\n]\n", "plugins:\n  enabled: [\n    \"US\",\n    a\n]\n"),
        (
            "plugins: &p\n  enabled: &e\n  -\n    a\n",
            "plugins: &p\n  enabled: &e\n  -\n    a\n  - US\n",
        ),
        ("a: 1", "a: 1\nplugins:\n  enabled:\n    - US"),
        ("a: 1\n...\n", "plugins:\n  enabled:\n    - US\na: 1\n...\n"),
        ("  a: 1\n", "  a: 1\n  plugins:\n    enabled:\n      - US\n"),
        ("a: |\n  plugins:\n", "a: |\n  plugins:\nplugins:\n  enabled:\n    - US\n"),
        ("a:\n  plugins: 1\n", "a:\n  plugins: 1\nplugins:\n  enabled:\n    - US\n"),
        ("plugins: # mine\nb: 2\n", "plugins: # mine\n  enabled:\n    - US\nb: 2\n"),
        ("plugins:\n    x: 1\n", "plugins:\n    enabled:\n      - US\n    x: 1\n"),
        (
            "plugins:\n  enabled:\n  - a # é\n# end\n",
            "plugins:\n  enabled:\n  - a # é\n  - US\n# end\n",
        ),
        (
            "plugins:\n  enabled:\n      - a\n      - b",
            "plugins:\n  enabled:\n      - a\n      - b\n      - US",
        ),
        ("plugins:\n  enabled:\n  - [a]\n", "plugins:\n  enabled:\n  - [a]\n  - US\n"),
        ("plugins:\r\n  enabled:\r\n  - a\r\n", "plugins:\r\n  enabled:\r\n  - a\r\n  - US\r\n"),
        ("plugins:\n  enabled: [] # none\n", "plugins:\n  enabled: [\"US\"] # none\n"),
        ("plugins:\n  enabled: [ a, b ]\n", "plugins:\n  enabled: [\"US\",  a, b ]\n"),
        (
            "plugins:\n  enabled: [\n    a,\n  ]\n",
            "plugins:\n  enabled: [\n    \"US\",\n    a,\n  ]\n",
        ),
        ("{é: ü, plugins: {enabled: [a]}}", "{é: ü, plugins: {enabled: [\"US\", a]}}"),
        (
            "s: |\n  日本語\n'plugins': {enabled: []}\n",
            "s: |\n  日本語\n'plugins': {enabled: [\"US\"]}\n",
        ),
        ("plugins: {}\nplugins:\n  enabled: []\n", "plugins: {}\nplugins:\n  enabled: [\"US\"]\n"),
        (
            "x: &x {a: 1}\nplugins:\n  <<: *x\n",
            "x: &x {a: 1}\nplugins:\n  enabled:\n    - US\n  <<: *x\n",
        ),
    ];
    for (before, after) in cases {
        assert_eq!(add(before).unwrap(), named(after), "adding to {before:?}");
        assert_eq!(add(&named(after)).unwrap(), named(after), "adding again to {before:?}");
        assert_eq!(drop_from(&named(after)), before);
    }
}

#[test]
fn adding_fills_in_what_is_null_or_missing() {
    let cases = [
        ("{}", r#"{"plugins": {"enabled": ["US"]}}"#),
        ("{\n\t\"a\": 1\n}", "{\n\t\"plugins\": {\"enabled\": [\"US\"]},\n\t\"a\": 1\n}"),
        ("null\n", "{\"plugins\": {\"enabled\": [\"US\"]}}\n"),
        ("plugins: {}\n", "plugins: {\"enabled\": [\"US\"]}\n"),
        ("plugins: ~ # x\n", "plugins: {\"enabled\": [\"US\"]} # x\n"),
        ("plugins:\n  enabled:\n  # - a\n", "plugins:\n  enabled:\n    - US\n  # - a\n"),
        ("plugins:\n  enabled: null\n", "plugins:\n  enabled: [\"US\"]\n"),
        ("plugins: {enabled: }\n", "plugins: {enabled: [\"US\"]}\n"),
    ];
    for (before, after) in cases {
        assert_eq!(add(before).unwrap(), named(after), "adding to {before:?}");
    }
}

#[test]
fn removing_takes_every_mention_and_no_comment_of_another() {
    let cases = [
        (
            "plugins:\n  enabled:\n  - 'US'\n  # a\n  - a\n  - US\n",
            "plugins:\n  enabled:\n  # a\n  - a\n",
        ),
        ("plugins:\n  enabled: [a, US]\n", "plugins:\n  enabled: [a]\n"),
        ("plugins:\n  enabled: [a, US, b]\n", "plugins:\n  enabled: [a, b]\n"),
        (
            "plugins:\n  enabled: [\n    a, # one, two,\n    US\n  ]\n",
            "plugins:\n  enabled: [\n    a, # one, two,\n  ]\n",
        ),
        ("plugins:\n  enabled:\n  - US\n  disabled: []\n", "plugins:\n  disabled: []\n"),
        (
            "other: [US]\nplugins:\n  enabled: [US-extra]\n",
            "other: [US]\nplugins:\n  enabled: [US-extra]\n",
        ),
    ];
    for (before, after) in cases {
        assert_eq!(drop_from(&named(before)), named(after));
    }
}

#[test]
fn what_cannot_be_edited_safely_is_refused_with_the_cause() {
    let cases = [
        ("a: 1\nb: [\n", "line 3"),
        ("- a\n", "does not hold a mapping"),
        ("a: 1\n---\nb: 2\n", "several YAML documents"),
        ("plugins: [a]\n", "plugins is not a mapping"),
        ("plugins:\n  enabled: a\n", "plugins.enabled is not a list"),
        ("plugins:\n  enabled: &x []\n  disabled: *x\n", "anchor"),
        ("x: &x [a]\nplugins:\n  enabled: *x\n", "anchor"),
        ("x: &x {enabled: [a]}\nplugins:\n  <<: *x\n", "anchor"),
    ];
    for (text, cause) in cases {
        let error = add(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text:?} gave {error:?}");
    }
}

fn jumble() -> impl Strategy<Value = String> {
    let pieces = &[
        "plugins:",
        "enabled:",
        "\n",
        "\r\n",
        "\n  ",
        "\n    ",
        " ",
        "- ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "a",
        "é: ",
        "# c",
        "~",
        "&x ",
        "*x",
        "|",
        "'",
        "? ",
        NAME,
        "plugins:\n  enabled:",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(crate::testing::seeded::cases(5000))]

    #[test]
    fn any_text_is_refused_or_only_gains_and_loses_our_name(text in jumble()) {
        let Ok(added) = add(&text) else { return Ok(()) };
        prop_assert!(added.contains(NAME));
        prop_assert!(added.matches('#').count() == text.matches('#').count());
        if !text.contains(NAME) {
            prop_assert!(!drop_from(&added).contains(NAME));
        }
    }
}
