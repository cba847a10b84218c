#pragma once

// Each module uses the oldest PTX ISA version with its features, so every driver that has them can JIT-compile it.

namespace cuvet::probing {

constexpr const char* k_expected_printf_output = "cuvet 42 2.50";

/// fill: out[i] = 3i + 1. count: adds each i to out[0], and stores the maximum in out[1].
/// greet: prints k_expected_printf_output.
constexpr const char* k_basic_ptx = R"(.version 2.3
.target sm_20
.address_size 64
.extern .func (.param .b32 status) vprintf(.param .b64 pattern, .param .b64 values);
// "cuvet %d %.2f\n"
.global .align 1 .b8 greeting[15] = {99, 117, 118, 101, 116, 32, 37, 100, 32, 37, 46, 50, 102, 10, 0};

.entry fill(.param .u64 out) {
  .reg .u32 %i, %block, %width, %value;
  .reg .u64 %address;
  mov.u32 %i, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mad.lo.u32 %i, %block, %width, %i;
  mad.lo.u32 %value, %i, 3, 1;
  ld.param.u64 %address, [out];
  mad.wide.u32 %address, %i, 4, %address;
  st.u32 [%address], %value;
  ret;
}

.entry count(.param .u64 out) {
  .reg .u32 %i, %block, %width, %old;
  .reg .u64 %address;
  mov.u32 %i, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %width, %ntid.x;
  mad.lo.u32 %i, %block, %width, %i;
  ld.param.u64 %address, [out];
  atom.add.u32 %old, [%address], %i;
  atom.max.u32 %old, [%address+4], %i;
  ret;
}

.entry greet(.param .u64 unused) {
  .local .align 8 .b8 arguments[16];
  .reg .u64 %pattern, %values;
  st.local.u32 [arguments], 42;
  st.local.f64 [arguments+8], 2.5;
  cvta.global.u64 %pattern, greeting;
  cvta.local.u64 %values, arguments;
  {
    .param .b64 first;
    .param .b64 second;
    .param .b32 result;
    st.param.b64 [first], %pattern;
    st.param.b64 [second], %values;
    call.uni (result), vprintf, (first, second);
  }
  ret;
}
)";

/// sample: out[i] = the texture at 1 + i/4.
constexpr const char* k_texture_ptx = R"(.version 3.1
.target sm_30
.address_size 64

.entry sample(.param .u64 out, .param .u64 texture) {
  .reg .u32 %i;
  .reg .u64 %address, %texture;
  .reg .f32 %x, %red, %green, %blue, %alpha;
  mov.u32 %i, %tid.x;
  cvt.rn.f32.u32 %x, %i;
  fma.rn.f32 %x, %x, 0.25, 1.0;
  ld.param.u64 %texture, [texture];
  tex.1d.v4.f32.f32 {%red, %green, %blue, %alpha}, [%texture, {%x}];
  ld.param.u64 %address, [out];
  mad.wide.u32 %address, %i, 4, %address;
  st.f32 [%address], %red;
  ret;
}
)";

} // namespace cuvet::probing
