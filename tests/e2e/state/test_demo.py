def test_the_demo_performs_its_scenes_and_leaves_nothing(bare_box):
    scratch = bare_box.root / "tmp dir"
    scratch.mkdir()
    shown = bare_box.sidecar("demo", env={"TMPDIR": str(scratch)}).stdout
    for words in (
        "Plan my week in Lisbon",
        "$ hermes-sidecar restore --session 20260101_181502_a1b2c3",
        "next read gets all 4 messages",
        "has been healed",
        "has all 100 messages",
        "Blocked.",
        "Allowed.",
        "is vetoed",
        '+        print("welcome"',
        "MORE THAN ONCE",
    ):
        assert words in shown
    assert not any(scratch.iterdir()) and not any(bare_box.home.iterdir())
