#include "security/tls_socket.h"

#include <cstring>

#include "base/bytes.h"

namespace mq::security {
namespace {

constexpr std::size_t record_size = 16 << 10;
// A chunk of this size is still in the CPU cache when the kernel copies it.
constexpr std::size_t max_chunk_size = 256 << 10;

class TlsSocket final : public env::Socket {
 public:
  TlsSocket(env::Loop& loop, std::unique_ptr<env::Socket> socket, SSL* session, std::shared_ptr<std::string> subject)
      : loop_(loop), session_(session), subject_(std::move(subject)), socket_(std::move(socket)) {
    BIO* bio = MQ_SSL(BIO_new)(get_bio_method());
    MQ_SSL(BIO_set_data)(bio, this);
    MQ_SSL(SSL_set_bio)(session_, bio, bio);
  }
  TlsSocket(const TlsSocket&) = delete;
  ~TlsSocket() override { MQ_SSL(SSL_free)(session_); }

  void read(std::span<char> destination, Callback<Result<std::size_t>> on_complete) override {
    const Result<std::size_t> count = decrypt_input(destination);
    if (count == 0U) return receive_input(destination, std::move(on_complete));
    post_guarded([count, on_complete = std::move(on_complete)]() mutable { on_complete(count); });
  }

  Result<std::size_t> write(std::span<const std::string_view> buffers) override {
    if (!is_writable()) return 0;
    std::size_t accepted_bytes = 0;
    // Each encrypt_bytes() call produces at least one TLS record, so small buffers are coalesced first.
    thread_local Buffer coalesced_buffer;
    coalesced_buffer.clear();
    for (std::string_view chunk : buffers) {
      chunk = chunk.substr(0, max_chunk_size - accepted_bytes);
      accepted_bytes += chunk.size();
      const std::size_t coalesced_bytes =
          coalesced_buffer.empty() && chunk.size() >= record_size ? 0 : record_size - coalesced_buffer.size();
      coalesced_buffer.append(chunk.substr(0, coalesced_bytes));
      if (chunk.size() < coalesced_bytes) continue;
      MQ_TRY(encrypt_bytes(coalesced_buffer.view()));
      coalesced_buffer.clear();
      MQ_TRY(encrypt_bytes(chunk.substr(coalesced_bytes)));
    }
    MQ_TRY(encrypt_bytes(coalesced_buffer.view()));
    send_output();
    // A rejected certificate appears here as a broken connection, but the pending read will report the cause.
    if (has_write_failed_ && has_received_data_)
      return make_error(ErrorCode::closed, "the connection was closed during a TLS write");
    return accepted_bytes;
  }

  Result<std::size_t> send_file(const env::FileSlice& slice) override {
    if (!is_writable()) return 0;
    thread_local Buffer bytes;
    bytes.resize(std::min(slice.size, max_chunk_size));
    const std::string_view chunk(bytes.data(), MQ_TRY(slice.file->read(slice.position, bytes.span())));
    if (chunk.empty()) {
      return make_error(ErrorCode::closed, "cannot send {} bytes from position {}: the file was truncated", slice.size,
                        slice.position);
    }
    return write({&chunk, 1});
  }

  void notify_when_writable(Job job) override {
    on_writable_ = std::move(job);
    notify_if_writable();
  }

  env::Address get_remote_address() const override { return socket_->get_remote_address(); }

 private:
  // OpenSSL reads from `input_` and writes to `output_`.
  static BIO_METHOD* get_bio_method() {
    static BIO_METHOD* const method = [] {
      BIO_METHOD* new_method = MQ_SSL(BIO_meth_new)(BIO_TYPE_SOURCE_SINK, "mq");
      MQ_SSL(BIO_meth_set_ctrl)(new_method,
                                [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH; });
      MQ_SSL(BIO_meth_set_write)(new_method, [](BIO* bio, const char* bytes, int size) {
        get_owner(bio).output_.append({bytes, static_cast<std::size_t>(size)});
        return size;
      });
      MQ_SSL(BIO_meth_set_read)(new_method, [](BIO* bio, char* destination, int size) {
        TlsSocket& self = get_owner(bio);
        const int count = self.input_.view().copy(destination, size, self.input_consumed_);
        self.input_consumed_ += count;
        MQ_SSL(BIO_set_flags)(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
        return count > 0 ? count : -1;
      });
      MQ_SSL(BIO_meth_set_create)(new_method, [](BIO* bio) { return MQ_SSL(BIO_set_init)(bio, 1), 1; });
      return new_method;
    }();
    return method;
  }
  static TlsSocket& get_owner(BIO* bio) { return *static_cast<TlsSocket*>(MQ_SSL(BIO_get_data)(bio)); }

  [[nodiscard]] bool is_writable() const { return is_established_ && output_.empty(); }

  void post_guarded(Job job) {
    loop_.post([lifetime = std::weak_ptr(lifetime_), job = std::move(job)]() mutable {
      if (!lifetime.expired()) job();
    });
  }

  void notify_if_writable() {
    if (on_writable_ && is_writable()) post_guarded(std::exchange(on_writable_, nullptr));
  }

  void receive_input(std::span<char> destination, Callback<Result<std::size_t>> on_complete) {
    // The read size follows the size of `destination`, so that an idle connection uses little memory.
    const std::size_t size = std::clamp<std::size_t>(destination.size(), 4 << 10, max_chunk_size);
    input_.clear();
    input_consumed_ = 0;
    socket_->read({input_.prepare_write(size), size},
                  [this, destination, on_complete = std::move(on_complete)](Result<std::size_t> count) mutable {
                    if (!count && !is_established_)
                      count.error().message += " during the TLS handshake; does the other end use TLS?";
                    if (count) {
                      input_.commit_write(*count);
                      count = decrypt_input(destination);
                    }
                    count == 0U ? receive_input(destination, std::move(on_complete)) : on_complete(std::move(count));
                  });
  }

  // Returns the number of decrypted bytes, or 0 if more input is needed.
  Result<std::size_t> decrypt_input(std::span<char> destination) {
    std::size_t decrypted_bytes = 0;
    while (!fatal_error_ && decrypted_bytes < destination.size()) {
      std::size_t count = 0;
      const int status = MQ_SSL(SSL_read_ex)(session_, destination.data() + decrypted_bytes,
                                             destination.size() - decrypted_bytes, &count);
      decrypted_bytes += count;
      if (status == 1) continue;
      if (MQ_SSL(SSL_get_error)(session_, status) != SSL_ERROR_WANT_READ) fatal_error_ = make_tls_error();
      break;
    }
    if (!is_established_ && (decrypted_bytes > 0 || MQ_SSL(SSL_is_init_finished)(session_) == 1)) finish_handshake();
    send_output();
    has_received_data_ |= decrypted_bytes > 0;
    if (decrypted_bytes == 0 && fatal_error_) return make_error(*fatal_error_);
    return decrypted_bytes;
  }

  Result<> encrypt_bytes(std::string_view bytes) {
    std::size_t count = 0;
    if (bytes.empty() || MQ_SSL(SSL_write_ex)(session_, bytes.data(), bytes.size(), &count) == 1) return {};
    Error cause = make_tls_error();
    return make_error(fatal_error_.value_or(std::move(cause)));
  }

  void send_output() {
    while (!is_awaiting_writable_ && !has_write_failed_ && output_sent_ < output_.size()) {
      const std::string_view unsent_bytes = output_.view().substr(output_sent_);
      const Result<std::size_t> count = socket_->write({&unsent_bytes, 1});
      has_write_failed_ = !count;
      output_sent_ += count.value_or(0);
      if (count != 0U) continue;
      is_awaiting_writable_ = true;
      socket_->notify_when_writable([this] {
        is_awaiting_writable_ = false;
        send_output();
      });
    }
    // A peer that never reads could grow the output without limit by requesting key updates.
    if (output_.size() > 4 * max_chunk_size)
      fatal_error_ = {ErrorCode::closed, fmt::format("the peer has not read {} bytes of TLS output", output_.size())};
    if (is_awaiting_writable_) return;
    output_.clear();
    output_sent_ = 0;
    notify_if_writable();
  }

  void finish_handshake() {
    is_established_ = true;
    const X509* certificate = MQ_SSL(SSL_get0_peer_certificate)(session_);
    if (!subject_ || !certificate) return;
    BIO* subject_bio = MQ_SSL(BIO_new)(MQ_SSL(BIO_s_mem)());
    MQ_SSL(X509_NAME_print_ex)(subject_bio, MQ_SSL(X509_get_subject_name)(certificate), 0,
                               XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
    char* start = nullptr;
    const long size = MQ_SSL(BIO_ctrl)(subject_bio, BIO_CTRL_INFO, 0, static_cast<void*>(&start));
    subject_->assign(std::string_view(start, size));
    MQ_SSL(BIO_free)(subject_bio);
  }

  Error make_tls_error() {
    const std::string cause = take_openssl_error();
    if (cause.empty()) return {ErrorCode::closed, "the connection was closed by the TLS peer"};
    if (const long verify_result = MQ_SSL(SSL_get_verify_result)(session_); verify_result != X509_V_OK) {
      const bool is_untrusted = verify_result == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                                verify_result == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
                                verify_result == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
      return {ErrorCode::sasl_authentication_failed,
              fmt::format("its certificate is rejected: {}{}", MQ_SSL(X509_verify_cert_error_string)(verify_result),
                          is_untrusted ? "; it is from an unknown CA: add that CA to ssl.ca.location" : "")};
    }
    const bool is_tls_peer = is_established_ || cause.contains("alert") || cause.contains("certificate");
    return {has_received_data_ ? ErrorCode::closed : ErrorCode::sasl_authentication_failed,
            fmt::format("TLS failed: {}{}", cause, is_tls_peer ? "" : "; does the other end use TLS?")};
  }

  env::Loop& loop_;
  SSL* session_;
  std::shared_ptr<std::string> subject_;
  Buffer input_;
  std::size_t input_consumed_ = 0;
  Buffer output_;
  std::size_t output_sent_ = 0;
  bool is_established_ = false;
  bool has_received_data_ = false;  // In TLS 1.3, only received data tells a client that its certificate was accepted.
  bool has_write_failed_ = false;
  bool is_awaiting_writable_ = false;
  std::optional<Error> fatal_error_;
  Job on_writable_;
  std::shared_ptr<bool> lifetime_ = std::make_shared<bool>();
  std::unique_ptr<env::Socket> socket_;  // Declared last, so that it is destroyed before the buffers.
};

}  // namespace

std::unique_ptr<env::Socket> make_tls_socket(env::Loop& loop, std::unique_ptr<env::Socket> socket, SSL* session,
                                             std::shared_ptr<std::string> subject) {
  MQ_CHECK(session);
  return std::make_unique<TlsSocket>(loop, std::move(socket), session, std::move(subject));
}

std::string take_openssl_error() {
  const unsigned long first_error = MQ_SSL(ERR_get_error)();
  MQ_SSL(ERR_clear_error)();
  if (first_error == 0) return {};
  const char* reason = ERR_SYSTEM_ERROR(first_error) ? std::strerror(ERR_GET_REASON(first_error))
                                                     : MQ_SSL(ERR_reason_error_string)(first_error);
  return reason ? reason : "unknown OpenSSL error";
}

}  // namespace mq::security
