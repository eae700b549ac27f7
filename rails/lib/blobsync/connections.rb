# frozen_string_literal: true

require "net/http"

module Blobsync
  # A pool of open HTTP connections. Each is used by one thread at a time, and only in the process that opened it.
  class Connections
    # How long a connection may be idle and still be reused.
    IDLE_SECONDS = 30

    def initialize(uri)
      @uri = uri
      @lock = Mutex.new
      @idle = []
      @pid = Process.pid
    end

    # Yields an open connection, and returns it to the pool afterwards.
    # If the block raises, the connection is closed instead, since a response may still be on its way.
    def with(timeout)
      http = checkout || build
      http.open_timeout = http.read_timeout = http.write_timeout = timeout
      http.start unless http.started?
      yield(http).tap { @lock.synchronize { @idle.push(http) } }
    rescue StandardError
      http.finish if http&.started?
      raise
    end

    private

    def checkout
      @lock.synchronize do
        # After a fork, drop the connections without closing them. Closing would break them for the parent too.
        @idle.clear unless @pid == Process.pid
        @pid = Process.pid
        @idle.pop
      end
    end

    def build
      Net::HTTP.new(@uri.hostname, @uri.port).tap do |http|
        http.use_ssl = @uri.scheme == "https"
        http.keep_alive_timeout = IDLE_SECONDS
      end
    end
  end
end
