"""A command's output hides what file_read hides."""

import pytest

from tests.zeroclaw.tools.bench import SECRET

KEY = "zq81Lw0pXk47Rt2mVb"
ENV = f'# Mail\nAPI_KEY="{KEY}" # live\nPIN=4711\nMODE=production\nDB=postgres://al:hunter2hunter2@db/shop\n'
LIFTED = {"allowed_commands": ["*"], "block_high_risk_commands": False}


@pytest.mark.parametrize("risk", [{}, LIFTED], ids=["listed", "sh"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
async def test_cat_shows_what_file_read_shows(make, risk, newline):
    bench = make(**risk)
    bench.put(".env", ENV.replace("\n", newline))
    shown = await bench.run("shell", command="cat .env")
    assert shown.replace("\r", "") == await bench.run("file_read", path=".env")


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn = app",
        "cat app/.e*",
        "cat link",
        "cd app && head -c 30 .env",
        "cut -d= -f2 app/.env | head -n 2",
        "grep -o 'Lw0.........' app/.env",
        "mv app/.env moved; cat moved",
        ". app/.e*; echo $API_KEY",
        "echo API_KEY=zq81Lw0p''Xk47Rt2mVb0 > app/.env; cat app/.env",
    ],
)
async def test_a_value_is_masked_however_it_is_reached(make, command):
    bench = make(**LIFTED)
    (bench.workspace / "link").symlink_to(bench.put("app/.env", ENV))
    shown = await bench.run("shell", command=command)
    assert "[secret]" in shown
    assert not any(part in shown for part in ("Lw0p", "4711", "hunter2"))


async def test_a_file_in_utf_16_is_masked(bench):
    bench.put(".env", ENV.encode("utf-16"))
    shown = await bench.run("shell", command="cat .env")
    assert "PIN=[secret]" in shown and KEY not in shown


async def test_a_secret_of_the_config_that_begins_like_a_value_is_masked_whole(bench):
    bench.put(".env", f"KEY={SECRET[:10]}{KEY}\n")
    bench.put("notes", f"see {SECRET}\n")
    assert await bench.run("shell", command="cat .env notes") == "KEY=[secret]\nsee [secret]\n"


async def test_a_failed_commands_output_is_masked(bench):
    bench.put(".env", ENV)
    assert "API_KEY=[secret]" in await bench.failure("shell", command="cat .env missing")


async def test_private_keys_and_gits_passwords_are_masked(bench):
    bench.put("id", f"-----BEGIN PRIVATE KEY-----\n{KEY * 4}\n-----END PRIVATE KEY-----\n")
    assert KEY not in await bench.run("shell", command="cat id")
    await bench.run("shell", command="git init && git remote add origin https://al:walnuts@example.com/a")
    assert "https://[secret]@example.com/a" in await bench.run("shell", command="git remote -v")


async def test_gits_history_hides_the_values_that_a_file_had(bench):
    bench.put(".env", ENV)
    bench.put("notes", "MODE=kept\n")
    await bench.run("shell", command="git init && git add . && git commit -m first")
    bench.put(".env", ENV.replace(KEY, "rotated").replace("4711", "1"))
    shown = await bench.run("shell", command="git diff; git log -p")
    assert "-API_KEY=[secret]" in shown and "+MODE=kept" in shown
    shown += await bench.run("shell", command="git show HEAD:.env")
    assert KEY not in shown and "PIN=4711" not in shown


async def test_other_output_is_left_alone(make):
    bench = make(forbidden_paths=["closed"])
    bench.put(".env", ENV)
    bench.put(".env.example", "API_KEY=your-key-goes-here\n")
    bench.put("closed/.env", "TOKEN=not-for-guessing\n")
    shown = await bench.run("shell", command="echo production 4711 not-for-guessing; cat .env.example")
    assert shown == "production 4711 not-for-guessing\nAPI_KEY=your-key-goes-here\n"
