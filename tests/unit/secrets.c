#include "secrets/secrets.h"

#include "secrets/mask_stream.h"

static void assert_masked(const LrSecrets *secrets, const char *text, const char *expected)
{
    g_autofree char *once = lr_secrets_mask(secrets, text);
    g_assert_cmpstr(once, ==, expected);
    g_autofree char *twice = lr_secrets_mask(secrets, once);
    g_assert_cmpstr(twice, ==, expected);
}

static void test_mask_assignments_in_every_syntax()
{
    static const char *const cases[][2] = {
        {"+ export HF_TOKEN=hf_abc next", "+ export HF_TOKEN=[masked] next"},
        {"+ export 'DB_PASSWORD=two words' next", "+ export 'DB_PASSWORD=[masked]' next"},
        {"API_KEY='two words' next", "API_KEY='[masked]' next"},
        {"{\"MY_SECRET\": \"a\\\"b\", \"x\": 1}", "{\"MY_SECRET\": \"[masked]\", \"x\": 1}"},
        {"\"sh -c \\\"A_TOKEN=abc\\\"\"", "\"sh -c \\\"A_TOKEN=[masked]\\\"\""},
        {"  password: two words\nnext: 1", "  password: [masked]\nnext: 1"},
        {"AWS_SECRET_ACCESS_KEY = \"abc\"", "AWS_SECRET_ACCESS_KEY = \"[masked]\""},
        {"bench --obj_secret_key abc --n 1", "bench --obj_secret_key [masked] --n 1"},
        {"OBJ S3 access key (--obj_access_key=key)   : A B\n",
         "OBJ S3 access key (--obj_access_key=key)   : [masked]\n"},
        {"Azure (--azure_blob_connection_string=string): a=b;c=d",
         "Azure (--azure_blob_connection_string=string): [masked]"},
        {"A_PASSWORD='it'\\''s mine' next", "A_PASSWORD='[masked]' next"},
        {"[\"--token\", \"abc\", \"-n\"]", "[\"--token\", \"[masked]\", \"-n\"]"},
        {"HF_TOKEN = [\"a\", \"b\"]", "HF_TOKEN = [\"[masked]\"]"},
        {"{\"a_pass\": 1234, \"n\": 2}", "{\"a_pass\": \"[masked]\", \"n\": 2}"},
        {"a_pass = 1234\n", "a_pass = \"[masked]\"\n"},
        {"\"a token: b \\\"c\\\"\"", "\"a token: [masked]\\\"c\\\"\""},
        {"SSHPASS=abc TOKEN_HF=def API_KEY_2=ghi",
         "SSHPASS=[masked] TOKEN_HF=[masked] API_KEY_2=[masked]"},
        {"SLACK_WEBHOOK_URL=https://a/b", "SLACK_WEBHOOK_URL=[masked]"},
        {"POST https://hooks.example.com/services/T000/B000/XXXXXXXX ok",
         "POST https://hooks.example.com/[masked] ok"},
        {"'https://example.com/api/webhooks/1234/abcdefgh'", "'https://example.com/[masked]'"},
        {"https://0123456789abcdefghij@example.com/a.git", "https://[masked]@example.com/a.git"},
        {"https://s3/o?X-Amz-Date=1&X-Amz-Signature=ab12 x",
         "https://s3/o?X-Amz-Date=1&X-Amz-Signature=[masked] x"},
        {"https://blob/o?sv=1&sig=ab%2B&se=2", "https://blob/o?sv=1&sig=[masked]&se=2"},
        {"+ sshpass -p abc ssh -p 22 n1", "+ sshpass -p [masked] ssh -p 22 n1"},
        {"/usr/bin/sshpass -v -p'a b' scp", "/usr/bin/sshpass -v -p'[masked]' scp"},
        {"[\"sshpass\", \"-p\", \"abc\"]", "[\"sshpass\", \"-p\", \"[masked]\"]"},
        {"curl -H 'A: b' -u ci:abc http://a", "curl -H 'A: b' -u ci:[masked] http://a"},
        {"curl -sSu 'ci:a b' http://a", "curl -sSu 'ci:[masked]' http://a"},
        {"curl --user=abc: http://a", "curl --user=[masked]: http://a"},
        {"docker login -u ci -p abc reg", "docker login -u ci -p [masked] reg"},
        {"0: -----BEGIN RSA PRIVATE KEY-----\n0: MIIEowIBAAKCAQEA7bq98/3WxJ+a\n8 2 float 0\n0: "
         "Zm9v=\n0: -----END RSA PRIVATE KEY-----\nok",
         "0: -----BEGIN RSA PRIVATE KEY-----\n0: [masked]\n8 2 float 0\n0: [masked]\n0: -----END "
         "RSA PRIVATE KEY-----\nok"},
        {"\"-----BEGIN PRIVATE KEY-----\\nMIIEowIBAAKCAQEA7bq98/3WxJ+a\\nZm9v\\n-----END PRIVATE "
         "KEY-----\"",
         "\"-----BEGIN PRIVATE KEY-----\\n[masked]\\n[masked]\\n-----END PRIVATE KEY-----\""},
        {"postgres://ci:abc@db:5432/x", "postgres://ci:[masked]@db:5432/x"},
        {"{\"env\":[\"A=1\", \"B=\\\"]\"],\"n\":1}", "{\"env\":[\"[masked]\"],\"n\":1}"},
    };
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_masked(secrets, cases[i][0], cases[i][1]);
}

static void test_mask_preserves_ordinary_text()
{
    static const char *const cases[] = {
        "NCCL_IB_PKEY=0x7fff PWD=/home PATH=/bin SSH_AUTH_SOCK=/tmp/a TOKEN_FILE=/a",
        "4  1.31  Pass\nPASSED: All 1 combinations",
        "http://etcd:2379/ key: amd.com/gpu",
        "second_pass: FAILED",
        "sshpass -e ssh -p 2222 n1; curl http://a | sort -u -t: x:y",
        "curl --user-agent a:b ssh://git@example.com/a key=5 token_count=7 TOKENIZERS_X=abc",
        "-----BEGIN CERTIFICATE-----\nMIIEowIBAAKCAQEA7bq98/3WxJ+a\n-----END CERTIFICATE-----",
        "[\"--token\", \"--verbose\"]",
        "HF_TOKEN: ${HF_TOKEN}",
        "automountServiceAccountToken: false",
        "{\"aToken\":false,\"bToken\": null}",
        "\"env\": [{\"name\": \"A\"}]",
    };
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_masked(secrets, cases[i], cases[i]);
}

static void test_mask_known_values_but_no_measurements()
{
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    lr_secrets_add(secrets, (const char *[]){"A_TOKEN=abcdefgh", "B_TOKEN=abcdefgh-longer",
                                             "C_TOKEN=1048576", "PLAIN=visible", nullptr});
    g_autoptr(GString) log = g_string_new("+ D_KEY=learned-value\nbad token: all_reduce\n");
    lr_secrets_learn(secrets, log);
    assert_masked(secrets, "xabcdefgh-longer abcdefgh 1048576 visible learned-value all_reduce",
                  "x[masked] [masked] 1048576 visible [masked] all_reduce");
}

static void test_mask_short_password_as_whole_word()
{
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    lr_secrets_add(secrets, (const char *[]){"A_PASSWORD=ubuntu", "B_PASSWORD=password", nullptr});
    assert_masked(secrets, "login ubuntu on ubuntu-01", "login [masked] on ubuntu-01");
    g_autofree char *masked = lr_secrets_mask(secrets, "password=other");
    g_assert_null(strstr(masked, "other"));
}

static void test_learn_from_arguments_and_lists()
{
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    lr_secrets_add(secrets,
                   (const char *[]){"--token", "value-1", "OPTS=--api-key value-2", nullptr});
    lr_secrets_add(secrets, (const char *[]){"C_TOKEN=[\"value-6\"]", nullptr});
    assert_masked(secrets, "x = [\"value-6\"]", "x = [\"[masked]\"]");
    g_autoptr(json_t) tree = json_pack("{s[ss], s[ss]}", "A_TOKEN", "value-3", "${REF}", "args",
                                       "--password", "value-4");
    lr_secrets_add_json(secrets, tree);
    g_autoptr(GString) log = g_string_new("{\"env\":[\"A=value-0\",\"B_TOKEN=value-5\"]}");
    lr_secrets_learn(secrets, log);
    assert_masked(secrets, "value-0 value-1 value-2 value-3 value-4 value-5 ${REF}",
                  "value-0 [masked] [masked] [masked] [masked] [masked] ${REF}");
}

static void test_mask_preserves_line_count()
{
    static const char *const fragments[] = {"A_TOKEN", "--password", "=", ":", " ", "\"",
                                            "'",       "\\",         "(", ")", "x", "://",
                                            "@",       "\n",         "$", ","};
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(nullptr);
        for (int i = 0; i < 12; i++)
            g_string_append(text, fragments[g_rand_int_range(random, 0, G_N_ELEMENTS(fragments))]);
        g_autoptr(GString) masked = g_string_new(text->str);
        lr_secrets_mask_lines(secrets, masked);
        g_assert_cmpuint(g_string_replace(masked, "\n", "", 0), ==,
                         g_string_replace(text, "\n", "", 0));
    }
}

typedef struct {
    const LrSecrets *secrets;
    GString *out;
} Output;

static bool append_masked(GString *lines, gpointer data, [[maybe_unused]] GError **error)
{
    Output *output = data;
    lr_secrets_mask_lines(output->secrets, lines);
    g_string_append_len(output->out, lines->str, (gssize)lines->len);
    return true;
}

static void test_stream_is_independent_of_chunking()
{
    const char *text = "a known-value\nA_TOKEN=abc\n-----BEGIN EC PRIVATE "
                       "KEY-----\nMIIEowIBAAKCAQEA7bq98/3WxJ+a\nZm9v\n"
                       "-----END EC PRIVATE KEY-----\nlast known-value";
    g_autoptr(LrSecrets) secrets = lr_secrets_new();
    lr_secrets_add(secrets, LR_STRV("B_TOKEN=known-value"));
    g_autofree char *expected = lr_secrets_mask(secrets, text);
    g_assert_cmpstr(
        expected, ==,
        "a [masked]\nA_TOKEN=[masked]\n-----BEGIN EC PRIVATE KEY-----\n[masked]\n[masked]\n"
        "-----END EC PRIVATE KEY-----\nlast [masked]");
    for (gsize step = 1; step <= strlen(text); step++) {
        g_autoptr(GString) buffer = g_string_new(nullptr);
        g_autoptr(GString) out = g_string_new(nullptr);
        Output output = {secrets, out};
        for (gsize at = 0; at < strlen(text); at += step)
            lr_mask_stream_feed(buffer, text + at, MIN(step, strlen(text) - at), append_masked,
                                &output, nullptr);
        append_masked(buffer, &output, nullptr);
        g_assert_cmpstr(out->str, ==, expected);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/secrets/assignments", test_mask_assignments_in_every_syntax);
    g_test_add_func("/secrets/ordinary", test_mask_preserves_ordinary_text);
    g_test_add_func("/secrets/known", test_mask_known_values_but_no_measurements);
    g_test_add_func("/secrets/weak", test_mask_short_password_as_whole_word);
    g_test_add_func("/secrets/learned", test_learn_from_arguments_and_lists);
    g_test_add_func("/secrets/lines", test_mask_preserves_line_count);
    g_test_add_func("/secrets/stream", test_stream_is_independent_of_chunking);
    return g_test_run();
}
