"""OpenAIChat and the reply cache, against a loopback stand-in."""

import json
import pickle
import threading
import traceback

import pytest
from loopback import completion, serving

from tropekit.errors import TropekitError
from tropekit.pipelines.llm import CallableChat, LLMError, LocalChat, OpenAIChat, Usage, as_llm


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TROPEKIT_CACHE", str(tmp_path))
    monkeypatch.delenv("TROPEKIT_API_KEY", raising=False)
    return tmp_path


def asking(*texts):
    return [[{"role": "user", "content": text}] for text in texts]


def echo(request):
    return completion(request.body["messages"][0]["content"].upper())


def fault(status, **error):
    return status, {"error": {"message": "It went wrong.", **error}}, {"Retry-After": "0.01"}


def test_requests_are_in_flight_together_and_keep_their_order():
    together = threading.Barrier(4, timeout=30)

    def respond(request):
        together.wait()
        return echo(request)

    with serving(respond) as server:
        llm = OpenAIChat("m", server.url, concurrency=4)
        assert llm.complete(asking(*"abcdefgha")) == list("ABCDEFGHA")
    assert llm.usage == Usage(calls=8, cached=1, prompt_tokens=80, completion_tokens=16)
    assert pickle.loads(pickle.dumps(llm)).complete(asking("a")) == ["A"]


def test_replies_are_cached_by_model_prompt_settings_run_and_sample():
    with serving(echo) as server:
        for _ in range(2):
            for settings in [{}, {"run": 1}, {"sample": 1}, {"temperature": 0.5}, {"max_tokens": 9}]:
                OpenAIChat("m", server.url).complete(asking("a"), **settings)
            OpenAIChat("other", server.url).complete(asking("a", "b"))
            assert len(server.requests) == 7


def test_an_interrupted_run_pays_only_for_what_it_lacks():
    broken = {"c"}
    with serving(lambda r: fault(404) if r.body["messages"][0]["content"] in broken else echo(r)) as server:
        with pytest.raises(LLMError, match="404"):
            OpenAIChat("m", server.url, concurrency=1).complete(asking(*"abcd"))
        broken.clear()
        assert OpenAIChat("m", server.url, concurrency=1).complete(asking(*"abcd")) == list("ABCD")
    assert [request.body["messages"][0]["content"] for request in server.requests] == list("abccd")


def test_a_damaged_entry_is_asked_again_and_a_newer_one_is_refused(cache):
    with serving(echo) as server:
        llm = OpenAIChat("m", server.url)
        llm.complete(asking("a"))
        (entry,) = cache.rglob("*.json")
        entry.write_text('{"version": 1, "rep')
        assert llm.complete(asking("a")) == ["A"]
        entry.write_text(json.dumps({"version": 99}))
        with pytest.raises(TropekitError, match="newer tropekit"):
            llm.complete(asking("a"))


def test_replies_can_stay_in_memory(cache):
    with serving(echo) as server:
        llm = OpenAIChat("m", server.url)
        assert [llm.complete(asking("a"), on_disk=False) for _ in range(2)] == [["A"], ["A"]]
    assert len(server.requests) == 1
    assert not list(cache.iterdir())


def test_passing_faults_are_retried():
    answers = iter([fault(429), fault(503), completion("fine")])
    with serving(lambda _: next(answers)) as server:
        assert OpenAIChat("m", server.url).complete(asking("a")) == ["fine"]


def test_a_spent_quota_is_final():
    with serving(lambda _: fault(429, code="insufficient_quota")) as server, pytest.raises(LLMError, match="quota"):
        OpenAIChat("m", server.url, concurrency=2).complete(asking(*"abcdefgh"))
    assert len(server.requests) <= 2


def test_fields_that_a_reasoning_model_rejects_are_dropped_for_good():
    def respond(request):
        rejected = [name for name in ("temperature", "max_tokens") if name in request.body]
        if rejected:
            return fault(400, param=rejected[0])
        return (
            completion("<think>No?</think> Yes.")
            if request.body["max_completion_tokens"] > 999
            else completion("", "length")
        )

    with serving(respond) as server:
        llm = OpenAIChat("m", server.url)
        assert llm.complete(asking("a")) == ["Yes."]
        learning = len(server.requests)
        assert llm.complete(asking("b")) == ["Yes."]
    assert (learning, len(server.requests)) == (4, 5)


@pytest.mark.parametrize(
    "answer",
    [
        completion("", "length"),
        completion("<think>Yes. Or", "length"),
        completion(None, refusal="I cannot."),
        completion("Yes", "content_filter"),
        fault(400, code="content_filter"),
    ],
)
def test_an_empty_reply_or_a_refusal_is_undecided_and_not_cached(answer, cache):
    with serving(lambda _: answer) as server:
        assert OpenAIChat("m", server.url).complete(asking("a")) == [None]
    assert not list(cache.iterdir())


@pytest.mark.parametrize("status", [400, 401])
def test_an_error_names_the_address_and_never_the_key(status):
    key = "sk-" + "secret"
    with serving(lambda _: fault(status, message=f"Bad {key}")) as server, pytest.raises(LLMError) as raised:
        OpenAIChat("m", server.url, api_key=key).complete(asking("a"))
    assert server.url in str(raised.value)
    assert key not in "".join(traceback.format_exception(raised.value))


def test_a_server_that_is_gone_or_is_no_llm_is_named():
    with serving(lambda _: (200, "<html>Welcome</html>")) as server, pytest.raises(LLMError, match="chat completion"):
        OpenAIChat("m", server.url).complete(asking("a"))
    with pytest.raises(LLMError, match=f"{server.url} cannot be reached"):
        OpenAIChat("m", server.url, max_retries=0).complete(asking("a"))


def test_the_openai_key_goes_only_where_the_user_sent_it(monkeypatch, cache):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    with serving(echo) as server:
        as_llm("openai:m", server.url).complete(asking("a"))
        monkeypatch.setenv("TROPEKIT_API_KEY", "sk-local")
        as_llm("m", server.url).complete(asking("b"))
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        as_llm("openai:m").complete(asking("c"))
    assert [r.headers["Authorization"] for r in server.requests] == [
        "Bearer no-key",
        "Bearer sk-local",
        "Bearer sk-openai",
    ]
    assert "org-mine" not in str(server.requests[0].headers)
    assert not any("sk-" in path.read_text() for path in cache.rglob("*.json"))


def test_a_function_is_never_cached(cache):
    llm = as_llm(lambda messages: messages[0]["content"] * 2)
    assert [llm.complete(asking("a", "")) for _ in range(2)] == [["aa", None]] * 2
    assert llm.usage.calls == 4
    assert not list(cache.iterdir())
    with pytest.raises(ValueError, match="must return a string"):
        CallableChat(lambda _: {"text": "a"}).complete(asking("a"))


def test_the_forms_of_llm(tmp_path):
    assert isinstance(local := as_llm(tmp_path), LocalChat)
    assert as_llm(local) is local
    assert as_llm("openai:llama3:8b").name == "llama3:8b"
    for bad in [(3,), ("",), ("openai:",), ("m", "localhost:8080"), (print, "http://127.0.0.1/v1")]:
        with pytest.raises(ValueError):
            as_llm(*bad)
