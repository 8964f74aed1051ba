#include "network/stream.h"

#include <algorithm>
#include <array>

namespace mq::network {
namespace {

constexpr std::size_t prefix_size = 4;
// A connection starts with a small buffer, which grows only while reads keep filling it.
constexpr std::size_t min_read_size = 2 * 1024;
constexpr std::size_t max_read_size = 256 * 1024;
constexpr std::size_t max_retained_buffer_size = 64 * 1024 * 1024;
constexpr std::size_t max_coalesced_output_size = 64 * 1024;

}  // namespace

std::shared_ptr<Stream> Stream::open(env::Loop& loop, std::unique_ptr<env::Socket> socket, std::size_t max_frame_size) {
  return std::make_shared<Stream>(loop, std::move(socket), max_frame_size);
}

Stream::Stream(env::Loop& loop, std::unique_ptr<env::Socket> socket, std::size_t max_frame_size)
    : loop_(loop),
      max_frame_size_(max_frame_size),
      remote_address_(socket->get_remote_address()),
      input_(std::make_shared<Buffer>()),
      read_size_(min_read_size),
      socket_(std::move(socket)) {}

void Stream::set_listener(std::weak_ptr<Listener> listener) {
  listener_ = std::move(listener);
  is_paused_ = false;
  schedule_step(is_delivery_scheduled_, &Stream::deliver_frames);
}

void Stream::resume_reading() {
  if (std::exchange(is_paused_, false) && (consumed_bytes_ < input_->size() || !is_reading_))
    schedule_step(is_delivery_scheduled_, &Stream::deliver_frames);
}

void Stream::schedule_step(bool& is_scheduled, void (Stream::*step)()) {
  if (std::exchange(is_scheduled, true)) return;
  loop_.post([weak_self = weak_from_this(), &is_scheduled, step] {
    if (const auto self = weak_self.lock()) {
      is_scheduled = false;
      (*self.*step)();
    }
  });
}

void Stream::deliver_frames() {
  while (socket_) {
    const std::span<char> buffered_bytes = input_->span().subspan(consumed_bytes_);
    if (buffered_bytes.size() < prefix_size) return read_next_chunk(prefix_size);
    const std::size_t size = load_big_endian<std::uint32_t>(buffered_bytes.data());
    if (size > max_frame_size_) {
      return close_with_error(
          {ErrorCode::invalid_request, fmt::format("a frame of {} bytes is over the limit of {}; is the other end "
                                                   "speaking Kafka's protocol?",
                                                   size, max_frame_size_)});
    }
    if (buffered_bytes.size() < prefix_size + size) return read_next_chunk(prefix_size + size);
    const auto listener = listener_.lock();
    if (is_paused_ || !listener) return;
    consumed_bytes_ += prefix_size + size;
    listener->on_frame({input_, buffered_bytes.subspan(prefix_size, size)});
  }
}

void Stream::read_next_chunk(std::size_t frame_size) {
  if (is_reading_) return;
  const std::string_view partial_frame = input_->view().substr(consumed_bytes_);
  const bool is_shared = !is_sole_owner(input_);
  const std::size_t previous_input_memory = get_input_memory();

  // A large frame is read only up to its end, so that few bytes have to be moved before the next frame.
  const std::size_t read_size = frame_size > read_size_ ? frame_size + prefix_size : partial_frame.size() + read_size_;
  if (input_->capacity() - consumed_bytes_ < std::min(read_size, partial_frame.size() + min_read_size) ||
      (consumed_bytes_ > 0 && (!is_shared || input_->capacity() - consumed_bytes_ < frame_size))) {
    // Waiting for the current request to release a large buffer costs less than faulting in the pages of another.
    if (is_paused_ && is_shared && input_->capacity() > 4 * max_read_size) return;
    // The size prefix is untrusted, so the buffer grows in proportion to the bytes received.
    const std::size_t allowed_capacity = std::max({4 * partial_frame.size(), max_read_size, input_->capacity()});
    const std::size_t capacity = std::min(read_size, allowed_capacity);
    const std::size_t max_retained_size = retains_large_buffers_ ? max_retained_buffer_size : max_read_size;
    if (is_shared || input_->capacity() < capacity || input_->capacity() > std::max(capacity, max_retained_size)) {
      auto new_buffer = std::make_shared<Buffer>(capacity);
      new_buffer->append(partial_frame);
      input_ = std::move(new_buffer);
    } else {
      std::copy(partial_frame.begin(), partial_frame.end(), input_->data());
      input_->resize(partial_frame.size());
    }
    consumed_bytes_ = 0;
  }

  const std::size_t free_bytes = std::min(input_->capacity(), consumed_bytes_ + read_size) - input_->size();
  is_reading_ = true;
  socket_->read({input_->data() + input_->size(), free_bytes},
                [this, free_bytes, frame_size](Result<std::size_t> count) {
                  const auto self = shared_from_this();
                  is_reading_ = false;
                  if (!count) return close_with_error(std::move(count.error()));
                  input_->commit_write(*count);
                  if (*count == free_bytes && frame_size <= read_size_)
                    read_size_ = std::min(2 * read_size_, max_read_size);
                  deliver_frames();
                });
  if (const auto listener = get_input_memory() == previous_input_memory ? nullptr : listener_.lock())
    listener->on_new_buffer();
}

std::size_t Stream::get_output_memory() const {
  std::size_t total_bytes = 0;
  for (const auto& chunk : output_) {
    if (const auto* bytes = std::get_if<Buffer>(&chunk)) total_bytes += bytes->size();
    if (const auto* bytes = std::get_if<SharedBytes>(&chunk)) total_bytes += bytes->size();
  }
  return total_bytes;
}

void Stream::send_frame(codec::Frame frame) {
  if (!socket_) return;
  const std::size_t size = frame.size();
  char prefix[prefix_size];
  store_big_endian(prefix, static_cast<std::uint32_t>(size));
  enqueue_bytes({prefix, prefix_size});

  std::size_t position = 0;
  for (codec::Frame::Splice& splice : frame.splices) {
    enqueue_bytes(frame.bytes.view().substr(position, splice.position - position));
    std::visit([this](auto& source) { output_.emplace_back(std::move(source)); }, splice.records.source);
    position = splice.position;
  }
  enqueue_bytes(frame.bytes.view().substr(position));
  unsent_bytes_ += prefix_size + size;
  if (!is_write_blocked_) schedule_step(is_flush_scheduled_, &Stream::flush_output);
}

void Stream::enqueue_bytes(std::string_view bytes) {
  if (bytes.empty()) return;
  Buffer* last_buffer = output_.empty() ? nullptr : std::get_if<Buffer>(&output_.back());
  if (!last_buffer || last_buffer->size() > max_coalesced_output_size)
    last_buffer = &std::get<Buffer>(output_.emplace_back(Buffer()));
  last_buffer->append(bytes);
}

void Stream::flush_output() {
  if (!socket_ || is_write_blocked_ || output_.empty()) return;
  while (!output_.empty()) {
    const auto count = write_front();
    if (!count) return close_with_error(count.error());
    if (*count == 0) {
      is_write_blocked_ = true;
      return socket_->notify_when_writable([this] {
        const auto self = shared_from_this();
        is_write_blocked_ = false;
        flush_output();
      });
    }
    drop_written_bytes(*count);
  }
  if (const auto listener = listener_.lock()) listener->on_drained();
}

Result<std::size_t> Stream::write_front() {
  if (const auto* slice = std::get_if<env::FileSlice>(&output_.front())) {
    return socket_->send_file(
        {slice->file, slice->position + front_written_bytes_, slice->size - front_written_bytes_});
  }
  std::array<std::string_view, 64> chunks;
  std::size_t count = 0;
  for (const auto& chunk : output_) {
    if (count == chunks.size() || std::holds_alternative<env::FileSlice>(chunk)) break;
    chunks[count++] = chunk.index() == 0 ? std::get<Buffer>(chunk).view() : std::get<SharedBytes>(chunk).view();
  }
  chunks[0].remove_prefix(front_written_bytes_);
  return socket_->write({chunks.data(), count});
}

void Stream::drop_written_bytes(std::size_t count) {
  constexpr Overloaded get_size{[](const env::FileSlice& slice) { return slice.size; },
                                [](const auto& bytes) { return bytes.size(); }};
  unsent_bytes_ -= count;
  front_written_bytes_ += count;
  while (!output_.empty() && front_written_bytes_ >= std::visit(get_size, output_.front())) {
    front_written_bytes_ -= std::visit(get_size, output_.front());
    output_.pop_front();
  }
}

void Stream::close() {
  listener_.reset();
  socket_.reset();
  output_.clear();
  unsent_bytes_ = 0;
}

void Stream::close_with_error(Error cause) {
  const std::weak_ptr<Listener> listener = listener_;
  close();
  listener_ = listener;
  loop_.post([weak_self = weak_from_this(), cause = std::move(cause)] {
    const auto self = weak_self.lock();
    if (const auto current_listener = self ? self->listener_.lock() : nullptr) current_listener->on_closed(cause);
  });
}

}  // namespace mq::network
