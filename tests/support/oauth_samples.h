#pragma once
#include <string_view>

// Keys and tokens that joserfc has generated. Each token has the claims
// {"iss": "issuer", "aud": "kafka", "sub": "shop", "exp": 4000000000}, and the key id "rsa", "ec" or "ed".
namespace mq::oauth {

inline constexpr std::string_view sample_key_set =
    "{\"keys\":[{\"n\":\"5WNYrooiSFmiLVzHHnALLAGuhs_o2K42Z7C2S4HSOMkFAVxUcMpvLQuF14Y_8Vs7f7p0bIvQsNwnVSX_0j2qO"
    "pIfR-_OvpHdOjJ6nnJb7YoAQh7kAg0m-jKdUKHAfpauIQq5paZZ6xIuFUyPxG6HXTksPwa3ExyZ8aBwj2vpZD6c1cHIasTxW-wQ9"
    "AVAXiFi0LXT74ZV3WQHgnwRJ5kn_wKLmNoIgZVitcNRg4Bhoo75qaVTj9cSKIuExDojP5VP-j_IBOm2iNJsDckYoaj0eaHSlhDQe"
    "FjoUgvd0hhbM5OBme14oU4e4d0tbcHVvSNDjzI3kSJzADBhsoByckzDuQ\",\"e\":\"AQAB\",\"kty\":\"RSA\",\"kid\":\"rsa\"},{\"crv"
    "\":\"P-256\",\"x\":\"glLFNUq6IlJtxz-xpIXEYDc7ILHmxeCJWYqlMbPwS4A\",\"y\":\"0CfDLlmXoVoQu2a2RVSuMCPVGJaBRYJdQpi"
    "yDGEnQf4\",\"kty\":\"EC\",\"kid\":\"ec\"},{\"crv\":\"Ed25519\",\"x\":\"q_4o4jNQXXTwOYNZebLee2OKWiyqlECAumdzCBXty-"
    "E\","
    "\"kty\":\"OKP\",\"kid\":\"ed\"}]}";
inline constexpr std::string_view sample_rsa_token =
    "eyJ0eXAiOiJKV1QiLCJhbGciOiJQUzI1NiIsImtpZCI6InJzYSJ9.eyJpc3MiOiJpc3N1ZXIiLCJhdWQiOiJrYWZrYSIsInN1YiI"
    "6InNob3AiLCJleHAiOjQwMDAwMDAwMDB9.SD7VStkIY0Mo8nbsHuYFv6vk6IJAAWOtgKFnpL1snk5GShfxgMAZksilIW-_Jnlwdz"
    "k9RmcQOQVOcN-RcmFmuyyWVArteCUHisHBYGu5GEOFbJXEoM_zhWfkgsoTebKDppitTH23Kgnv0mhHH03XW8YFxyoJS9VyXRlXPN"
    "csH3XbX0HDYRuP1DS3NhZVB_u-MtMwUi5NpPZMYJG0j4No2FsLZ46BONciqpeD3Qo3thMkvyZ4MY0OEUq7VRSX095wE1y7oig3WA"
    "EQsy6ZKtafsxe-_7P-0V5DeVSU9uQONcjz3MniCE_y1P8Hfy5JqYMw5DEuyQpFWguOQl0-RZ3glw";
inline constexpr std::string_view sample_ec_token =
    "eyJ0eXAiOiJKV1QiLCJhbGciOiJFUzI1NiIsImtpZCI6ImVjIn0.eyJpc3MiOiJpc3N1ZXIiLCJhdWQiOiJrYWZrYSIsInN1YiI6"
    "InNob3AiLCJleHAiOjQwMDAwMDAwMDB9.czCLDKW6w4l1zBfr02wsIlZSyNeYwK1JlR7imWqnphtK1gP94FppODpB3mHaIqU2UNe"
    "orf7G6R2SmUJfkYT1IA";
inline constexpr std::string_view sample_ed_token =
    "eyJ0eXAiOiJKV1QiLCJhbGciOiJFZDI1NTE5Iiwia2lkIjoiZWQifQ.eyJpc3MiOiJpc3N1ZXIiLCJhdWQiOiJrYWZrYSIsInN1Y"
    "iI6InNob3AiLCJleHAiOjQwMDAwMDAwMDB9.stSEwDVNzQEM72_oDXYIA6AGeUKOqcg_jOmE0tbzVrFGjCranpk2sGP_1Mh-F19A"
    "MxyxJBnnDqAtsNNF9NtLBg";

}  // namespace mq::oauth
