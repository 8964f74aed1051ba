#pragma once
#include <deque>
#include <memory>

#include "codec/frame.h"
#include "env/loop.h"

namespace mq::network {

// Size-prefixed frames over a socket, on one loop.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // `frame` excludes the size prefix. The receive buffer is reused once no copy of `frame` remains.
    virtual void on_frame(SharedBytes frame) = 0;
    // Called at most once, never from within a call to the stream, and not after close().
    virtual void on_closed(const Error& cause) = 0;
    // The socket has accepted all queued output.
    virtual void on_drained() {}
    // get_input_memory() may have changed.
    virtual void on_new_buffer() {}
  };

  // The stream holds a weak reference to its listener, and closes when it is destroyed.
  [[nodiscard]] static std::shared_ptr<Stream> open(env::Loop& loop, std::unique_ptr<env::Socket> socket,
                                                    std::size_t max_frame_size);
  Stream(env::Loop& loop, std::unique_ptr<env::Socket> socket, std::size_t max_frame_size);

  // Starts reading, or replaces the listener.
  void set_listener(std::weak_ptr<Listener> listener);
  // While the stream is paused, no frame is delivered, and the socket is read only until a complete frame is buffered.
  void pause_reading() { is_paused_ = true; }
  void resume_reading();
  void set_max_frame_size(std::size_t size) { max_frame_size_ = size; }

  // Frames sent in one loop iteration are coalesced into one write.
  void send_frame(codec::Frame frame);
  // Writes now instead of at the end of the loop iteration.
  void flush_output();
  [[nodiscard]] std::size_t get_unsent_bytes() const { return unsent_bytes_; }

  [[nodiscard]] std::size_t get_input_memory() const { return input_->capacity(); }
  // Returns the number of unsent bytes that are in memory rather than in files.
  [[nodiscard]] std::size_t get_output_memory() const;
  // Sets whether the buffer of a large frame is kept for the next frame.
  void set_retain_large_buffers(bool should_retain) { retains_large_buffers_ = should_retain; }

  void close();
  // Like close(), but reports `cause` to the listener.
  void close_with_error(Error cause);
  [[nodiscard]] bool is_open() const { return socket_ != nullptr; }
  [[nodiscard]] const env::Address& get_remote_address() const { return remote_address_; }

 private:
  void deliver_frames();
  void read_next_chunk(std::size_t frame_size);
  void enqueue_bytes(std::string_view bytes);
  [[nodiscard]] Result<std::size_t> write_front();
  void drop_written_bytes(std::size_t count);
  void schedule_step(bool& is_scheduled, void (Stream::*step)());

  env::Loop& loop_;
  std::weak_ptr<Listener> listener_;
  std::size_t max_frame_size_;
  env::Address remote_address_;

  std::shared_ptr<Buffer> input_;
  std::size_t consumed_bytes_ = 0;
  std::size_t read_size_;
  bool retains_large_buffers_ = true;
  bool is_reading_ = false;
  bool is_paused_ = false;
  bool is_delivery_scheduled_ = false;

  std::deque<std::variant<Buffer, SharedBytes, env::FileSlice>> output_;
  std::size_t front_written_bytes_ = 0;
  std::size_t unsent_bytes_ = 0;
  bool is_flush_scheduled_ = false;
  bool is_write_blocked_ = false;

  std::unique_ptr<env::Socket> socket_;  // Declared last, so that it is destroyed before the input buffer.
};

}  // namespace mq::network
