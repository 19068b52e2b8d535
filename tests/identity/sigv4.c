/* The signer against AWS's published examples: the Signature Version 4 test suite, the S3 API reference, and the RDS
 * token in botocore's tests. No request is sent. */
#include "drivers/auth/sigv4.h"
#include "drivers/auth/aws.h"
#include "tests/support/support.h"

#define SUITE_TIME 1440938160 /* 20150830T123600Z */
#define S3_TIME 1369353600    /* 20130524T000000Z */
#define SUITE_ORIGIN "https://example.amazonaws.com"
#define S3_ORIGIN "https://examplebucket.s3.amazonaws.com"

static struct token new_token(const char *key_id, const char *secret)
{
    struct token token = {0};
    buf_append_text(&token.key_id, key_id);
    buf_append_text(&token.secret, secret);
    return token;
}

static struct token new_s3_token(void)
{
    return new_token("AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY");
}

struct example {
    const char *method;
    const char *url;
    const char *signature;
    const char *body;
    const char *headers[3];
};

static void assert_signature(const struct sigv4_scope *scope, const struct token *token, const struct example *example)
{
    struct auth_request request = {example->method, example->url, .body = span_from_string(example->body)};
    for (size_t i = 0; i < COUNT(example->headers) && example->headers[i]; i++)
        request.headers = http_add_header(request.headers, "%s", example->headers[i]);
    sigv4_sign_request(scope, token, &request);
    assert_contains(format_text("%s: %s", example->url, request.headers->data), example->signature);
    curl_slist_free_all(request.headers);
}

Test(sigv4, matches_the_test_suite)
{
    static const char vanilla[] = "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, "
                                  "SignedHeaders=host;x-amz-date, "
                                  "Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31";
    static const struct example examples[] = {
        {"GET", SUITE_ORIGIN "/", .signature = vanilla},
        {"GET", SUITE_ORIGIN ":443", vanilla, .headers = {"Expect:", "User-Agent: any"}},
        {"GET", SUITE_ORIGIN "/example1/example2/../..", .signature = vanilla},
        {"GET", SUITE_ORIGIN "//./", .signature = vanilla},
        {"POST", SUITE_ORIGIN "/", .signature = "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"},
        {"GET", SUITE_ORIGIN "/?Param2=value2&Param1=value1",
         .signature = "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
        {"GET", SUITE_ORIGIN "/\xe1\x88\xb4",
         .signature = "8318018e0b0f223aa2bbf98705b62bb787dc9c0e678f255a891fd03141be5d85"},
        {"GET", SUITE_ORIGIN "/", "acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736",
         .headers = {"My-Header1: value1", "My-Header2: \"a   b   c\""}},
        {"GET", SUITE_ORIGIN "/", "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea",
         .headers = {"My-Header1:value2", "My-Header1:value2", "My-Header1:value1"}},
        {"POST", SUITE_ORIGIN "/", "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a", "Param1=value1",
         .headers = {"Content-Type: application/x-www-form-urlencoded"}},
    };
    struct token token = new_token("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY");
    for (size_t i = 0; i < COUNT(examples); i++)
        assert_signature(&(struct sigv4_scope){"service", "us-east-1", SUITE_TIME}, &token, &examples[i]);
    token_free(&token);
}

Test(sigv4, matches_the_s3_examples)
{
    static const struct example examples[] = {
        {"GET", S3_ORIGIN "/test.txt", "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
         .headers = {"Range: bytes=0-9"}},
        {"PUT",
         S3_ORIGIN "/test%24file.text",
         "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd",
         "Welcome to Amazon S3.",
         {"Date: Fri, 24 May 2013 00:00:00 GMT", "x-amz-storage-class: REDUCED_REDUNDANCY"}},
        {"GET", S3_ORIGIN "/?lifecycle",
         .signature = "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"},
        {"GET", S3_ORIGIN "/?max-keys=2&prefix=J",
         .signature = "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
    };
    struct token token = new_s3_token();
    for (size_t i = 0; i < COUNT(examples); i++)
        assert_signature(&(struct sigv4_scope){"s3", "us-east-1", S3_TIME}, &token, &examples[i]);
    token_free(&token);
}

static const char *presign_url(struct sigv4_scope scope, struct token token, const char *url, int lifetime_seconds)
{
    struct buf out = {0};
    sigv4_presign_url(&out, &scope, &token, url, lifetime_seconds);
    token_free(&token);
    return move_to_test_pool(&out);
}

Test(sigv4, matches_the_presigned_examples)
{
    assert_text(
        presign_url((struct sigv4_scope){"s3", "us-east-1", S3_TIME}, new_s3_token(), S3_ORIGIN "/test.txt", 86400),
        S3_ORIGIN "/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256"
                  "&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%2Fs3%2Faws4_request"
                  "&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400&X-Amz-SignedHeaders=host"
                  "&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404");
    assert_contains(
        presign_url((struct sigv4_scope){"rds-db", "us-east-1", 1478540373}, new_token("akid", "skid"),
                    "https://prod-instance.us-east-1.rds.amazonaws.com:3306/?Action=connect&DBUser=someusername", 900),
        "&X-Amz-Signature=d1138cdbc0ca63eec012ec0fc6c2267e03642168f5884a7795320d4c18374c61");
}

Test(sigv4, finds_the_region_in_a_host_name)
{
    struct pool pool = {0};
    setenv("AWS_REGION", "from-variable", 1);
    assert_text(aws_find_region(&pool, "my-shard-1.c1.us-gov-west-1.rds.amazonaws.com"), "us-gov-west-1");
    assert_text(aws_find_region(&pool, "b-1.events.x1.c2.kafka.eu-west-3.amazonaws.com"), "eu-west-3");
    assert_text(aws_find_region(&pool, "db-primary-1.example.com"), "from-variable");
    pool_free(&pool);
}
