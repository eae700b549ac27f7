# frozen_string_literal: true

module Blobsync
  # The base class of the gem's jobs. It sets their queue and backoff, and can queue them without raising.
  class Job < ActiveJob::Base
    # Seconds before the next attempt, doubling up to about ten minutes.
    BACKOFF = ->(executions) { [2**executions, 600].min * rand(0.85..1.15) }

    # Enough attempts for about two days. The last failure is raised, and the queue's own retry rules then apply.
    ATTEMPTS = 300

    # Queue jobs at once. From Rails 7.2, Active Job can defer that until open transactions commit, so a rollback on
    # another database would lose the job.
    if respond_to?(:enqueue_after_transaction_commit=)
      self.enqueue_after_transaction_commit = ActiveJob::VERSION::MAJOR < 8 ? :never : false
    end

    queue_as { Blobsync.config.queue || ActiveJob::Base.default_queue_name }

    # Replaces a queue's error with one that names only its class. Active Job would log the original message, and
    # a queue that uses a database can quote the job's arguments there, with their custom metadata.
    around_enqueue do |job, enqueue|
      enqueue.call
      raise job.enqueue_error if job.try(:enqueue_error)
    rescue StandardError => e
      raise Error, "the queue raised #{e.class}", cause: nil
    end

    # Queues the job, and returns whether that worked. If not, it reports +blobs+ (service_name and key) as Lost.
    # +wait+ is required so that the inline adapter raises NotImplementedError, and never runs the job in a request.
    def self.schedule(*arguments, wait:, blobs:)
      set(wait:).perform_later(*arguments) || raise(Error, "the queue or an enqueue callback declined the job")
      true
    rescue StandardError, NotImplementedError => e
      Report.failure(blobs, Lost.new("could not queue #{name}, so blobsync will not be told of these blobs: " \
                                     "#{e.message}. Fix the job queue, then call Blobsync.sync on each of them " \
                                     "whose file has been uploaded"))
      false
    end

    private

    def delivery
      Blobsync.delivery ||
        raise(Unavailable, "BLOBSYNC_URL is not set in the process that runs jobs. Set it there, and restart it")
    end
  end
end
