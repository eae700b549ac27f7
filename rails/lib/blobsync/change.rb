# frozen_string_literal: true

require "json"

module Blobsync
  # Builds changes, the JSON documents that POST /changes takes. A put gives a blob's current state, and a delete
  # says that the blob is gone. docs/api.md describes their fields.
  #
  # The file name, the content type and the custom metadata each have a size limit, well above the deployment's own.
  # An uploader chooses those values. Without the limits, they could make the request too large to accept, and their
  # object would keep its unsafe headers.
  module Change
    # The most characters of a file name or a content type that are sent.
    MAX_TEXT_LENGTH = 1024

    # The most custom metadata that is sent, in bytes of JSON.
    MAX_CUSTOM_BYTES = 64 * 1024

    # Placeholders for custom metadata that cannot be sent. Each is invalid for the same reason as the original.
    # The deployment writes the type and disposition, leaves the custom keys alone and marks the blob failed.
    TOO_LARGE = { "too large to send" => "." * 8 * 1024 }.freeze
    NOT_AN_OBJECT = "not an object"

    class << self
      # Builds a put of +row+ for each service in +targets+. Custom keys in +dropped+ are sent as null, which removes
      # them from the object, unless the row has them.
      #
      # Every put has `force`, which makes the deployment check the object even if the blob is unchanged.
      # An upload may have replaced the object since the deployment last read it.
      def puts_for(row, dropped: [], targets: Blobsync.services.targets(row.service_name))
        state = { key: row.key, filename: truncate_middle(row.filename.to_s),
                  content_type: truncate_middle(row.content_type), serving: serving(row.content_type),
                  metadata: { custom: custom(row.metadata, dropped) }, changed_at: row.read_at, force: true }
        targets.map { |service_name| { service_name:, **state } }
      end

      # Builds a delete for each synced service that holds the blob. +source+ is the blob's service_name.
      def deletes_for(source, key, changed_at)
        Blobsync.services.targets(source).map { |service_name| { op: "delete", service_name:, key:, changed_at: } }
      end

      # The keys of metadata["custom"], or none if it is not a Hash.
      def custom_keys(metadata)
        custom = metadata["custom"] if metadata.is_a?(Hash)
        custom.is_a?(Hash) ? custom.keys.map(&:to_s) : []
      end

      # Generates JSON with no nesting limit. Metadata that is just within the default limit would exceed it once it
      # is wrapped in a change.
      def encode(document)
        JSON.generate(document, max_nesting: false)
      end

      private

      # A change's `serving`: "binary", "inline" or "download", by Active Storage's two lists of content types.
      # The match is exact, as in ActiveStorage::Blob.
      def serving(content_type)
        return "binary" if ActiveStorage.content_types_to_serve_as_binary.include?(content_type)

        ActiveStorage.content_types_allowed_inline.include?(content_type) ? "inline" : "download"
      end

      # Shortens long text by cutting out its middle, which keeps a file name's extension.
      def truncate_middle(text)
        return if text.nil?

        text = text.encode(Encoding::UTF_8, invalid: :replace, undef: :replace)
        half = MAX_TEXT_LENGTH / 2
        text.length > MAX_TEXT_LENGTH ? text[0, half] + text[-half, half] : text
      end

      # The custom metadata to send, from the raw text of the metadata column, or a placeholder if it is invalid.
      def custom(column, dropped)
        stored = ActiveStorage::Blob.type_for_attribute("metadata").deserialize(column)["custom"] || {}
        return NOT_AN_OBJECT unless stored.is_a?(Hash)

        custom = dropped.index_with(nil).merge(stored)
        encode(custom).bytesize > MAX_CUSTOM_BYTES ? TOO_LARGE : custom
      rescue JSON::JSONError, EncodingError
        NOT_AN_OBJECT
      end
    end
  end
end
