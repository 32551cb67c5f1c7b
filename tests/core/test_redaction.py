import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sse_chaos.core.redaction import REDACTED, TextRedaction

masked = TextRedaction().text
RANDOM = "Zq7x" * 9

# In each, the secret stands between « and ».
SECRETS = [
    '{"user": "a", "password": "«two words»", "n": 1}',
    r'{"newPassword":"«a\"b\\»","n":"1"}',
    '{"api_key":"«x»"} {"x-api-key": "«x»"} {"accessToken": "«x»"} {"client_secret": "«x»"}',
    '{"set-cookie": ["«a=b»", "«c=d»"], "more": ["e"]}',
    'data: {"password":\ndata:   "«x»"}\n\n',
    f'{{"token": "«{RANDOM}»", "key": "«{RANDOM}»"}}',
    "{'password': '«x»'} { apiKey: '«x»' } <password>«x»</password>",
    "code=«abc»&grant_type=authorization_code&pw=«x»",
    '{"next": "/a?n=1&token=«abc»", "go": "/a?n=1\\u0026sig=«abc»"}',
    "OPENAI_API_KEY=«abc» node app.js --password=«x»",
    "Authorization: «Basic bWU6eA==»\nCookie: «a=b; c=d»\npassword: «hunter2»\n",
    f"Use «sk-proj-{RANDOM}», «ghp_{RANDOM}» or «AKIAABCDEFGHIJKLMNOP».",
    f'"one\\n«sk-{RANDOM}»" /keys/«sk-{RANDOM}»/chat with Bearer «{RANDOM}»',
    '{"login": "«eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln»"}',
    "postgres://«me:x»@db/app",
    "-----BEGIN PRIVATE KEY-----«\nMIIE\nvQ==\n»-----END PRIVATE KEY-----",
    '--b\r\nContent-Disposition: form-data; name="pw"\r\nA: b\r\n\r\n«x\r\ny»\r\n--b--',
    r'{"arguments": "{\"password\":\"«hun»", "n": 1}',
    r'{"a": "{\u0022password\u0022:\u0022«x y»\u0022}"}',
    f'{{"openai_key": "«{RANDOM}»", "masterKey": "«{RANDOM}»", "value": "«ek_{RANDOM}»"}}',
    '[{"name": "password", "value": "«x»"}, ["Authorization", "Basic «bWU6eA==»"]]',
    r'{"passwordRepeat": "«x»", "url": "https:\/\/«me:x»@app.test"}',
    f"a=1&{'form.' * 20}password=«x»",
]
ORDINARY = [
    '{"token": "Hello"} {"token": " world"} {"token": "internationalization"} {"token": 15496}',
    '{"max_tokens": 1024, "token_type": "Bearer", "code": "rate_limit", "pass": 12}',
    f'{{"id": "chatcmpl-{RANDOM}", "signature": "{RANDOM}", "nextPageToken": "{RANDOM}"}}',
    '{"key": "550e8400-e29b-41d4-a716-446655440000", "sessionId": "s-1", "key": "title"}',
    '{"authorization_endpoint": "https://a/b", "credentials": "include", "secretary": "Ann"}',
    '{"password": {"type": "string"}, "password_required": true, "secret": null, "pwd": ""}',
    '{"text": "Enter your password:", "more": "api_key=", "n": "1"}',
    r'{"arguments": "{\"password\":", "n": "1"}',
    "A secret: nobody knows. Bearer tokens need Bearer authentication. 50% of a@b.c",
    'sorted(rows, key=len); client = Client(api_key=os.environ["KEY"])',
    'Bearer resource_metadata="http://a/.well-known/x"',
    f"task-{RANDOM} risk-assessment-for-the-board xai-grok-4-fast-reasoning",
    f'{{"cacheKey": "{RANDOM}", "hotKey": "ctrl+s", "required": ["password", "value"]}}',
    '{"title": "Basic JavaScript", "name": "ek_calculate_the_total"}',
    "event: token\ndata: Hello\nid: 7\n\n",
]


def plain(marked):
    return marked.replace("«", "").replace("»", "")


def expected(marked):
    return REDACTED.join(part.rpartition("»")[2] for part in marked.split("«"))


@pytest.mark.parametrize("marked", SECRETS)
def test_only_the_secret_is_masked(marked):
    assert masked(plain(marked)) == expected(marked)
    assert masked(expected(marked)) == expected(marked)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_and_ids_stay(text):
    assert masked(text) == text


@pytest.mark.parametrize("wrap", [json.dumps, lambda text: json.dumps(json.dumps(text)), quote])
@pytest.mark.parametrize("marked", SECRETS[:4])
def test_a_secret_is_found_inside_json_and_urls(marked, wrap):
    want = wrap(expected(marked)).replace(quote(REDACTED), REDACTED)
    assert masked(wrap(plain(marked))) == want


def test_a_secret_is_found_in_a_form_inside_a_form():
    assert "hush" not in masked("a=" + quote_plus("b=" + quote_plus('{"pw": "hush hush"}')))


def test_a_masked_number_leaves_valid_json():
    text = json.dumps({"otp": 123456, "inner": json.dumps({"password": 1234})})
    assert json.loads(masked(text)) == {"otp": REDACTED, "inner": f'{{"password": "{REDACTED}"}}'}


@pytest.mark.parametrize(
    "start", ['{"token": "', "a sk-", "a eyJ", "Bearer ", '"pw": "', "/a?key=", "http://me:"]
)
def test_no_start_of_a_secret_shows_in_a_text_that_was_cut(start):
    for size in range(1, len(RANDOM)):
        assert "Z" not in masked(start + RANDOM[:size], cut=True)


@pytest.mark.parametrize("size", [35, 45, 51, 56, 108, 122])
def test_a_key_is_found_behind_its_length_as_binary_formats_write_it(size):
    start = f"\x12{size:c}"
    key = f"sk-{RANDOM * 4}"[:size]
    assert masked(f"{start}{key}\x1a") == f"{start}{REDACTED}\x1a"
    assert masked(start + key[:-5], cut=True) == start + REDACTED
    assert masked(text := f"task-{RANDOM} and task-{RANDOM * 4}") == text


def test_a_given_name_is_secret_everywhere():
    text = '{"Tenant": "a"} /?tenant=b'
    assert masked(text) == text
    assert TextRedaction(["tenant"]).text(text) == f'{{"Tenant": "{REDACTED}"}} /?tenant={REDACTED}'


WORDS = st.sampled_from(
    [*"\"'\\:=&?, \n[]{}x/@>", "password", "token", "cookie", "%22", "://", "1234", f"sk-{RANDOM}"]
)
TEXTS = st.lists(WORDS, max_size=8).map("".join)


@given(st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner)))
def test_masked_json_is_still_json(value):
    json.loads(masked(json.dumps(value)))
