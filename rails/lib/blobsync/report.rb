# frozen_string_literal: true

module Blobsync
  # Tells the app about problems with changes, through its log and its notifications.
  # It names blobs by service and key, and never shows a custom metadata value.
  module Report
    class << self
      # The +blobs+ of a notification's payload: each change's service_name, key and op.
      def blobs(changes)
        changes.map { |change| { service_name: change[:service_name], key: change[:key], op: change[:op] || "put" } }
      end

      # Logs a warning that names the blobs of these changes.
      def warning(changes, message)
        Rails.logger&.warn(log_line(changes, message))
      end

      # Sends an error to the log, to Rails.error and to the failure.blobsync notification.
      # It is for changes that will not be retried, so somebody must act.
      def failure(changes, error)
        Rails.logger&.error(log_line(changes, "#{error.class}: #{error.message}"))
        Rails.error.report(error, handled: true, context: { blobs: blobs(changes) }) if Rails.respond_to?(:error)
        ActiveSupport::Notifications.instrument("failure.blobsync", blobs: blobs(changes), error:)
      rescue StandardError => e
        warning(changes, "a subscriber to Rails.error or failure.blobsync raised #{e.class}. " \
                         "Fix the subscriber. Until then, look for blobsync's failures in this log")
      end

      private

      def log_line(changes, message)
        names = changes.map { |change| "#{change[:service_name]}/#{change[:key]}".inspect }
        "[blobsync] #{message} (blobs: #{names.join(", ")})"
      end
    end
  end
end
