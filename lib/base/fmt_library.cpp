// The equivalent of fmt's src/format.cc, since Debian has no static libfmt. The shared library would load the shared
// libstdc++ at startup, and FMT_HEADER_ONLY adds several seconds to the compilation of every file.
#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl(locale_ref) -> char;
template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
