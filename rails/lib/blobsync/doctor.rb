# frozen_string_literal: true

module Blobsync
  # The checks behind `bin/rails blobsync:doctor`. They compare the app with the deployment (its version, services
  # and lists of content types), and check the job queue.
  class Doctor
    # What is wrong, and what to do about it.
    Finding = Struct.new(:text, :remedy) do
      # Prints the text to standard output and the remedy to standard error, so that a script reads one line for
      # each finding.
      def show(prefix)
        puts "#{prefix}#{text}"
        $stdout.flush
        warn "  #{remedy}"
      end
    end

    # Active Storage's name for each content-type list, and the deployment's.
    LISTS = { content_types_to_serve_as_binary: "binary_types", content_types_allowed_inline: "inline_types" }.freeze

    # The stack parameter that sets each of the deployment's lists.
    STACK_PARAMETERS = { "binary_types" => "BinaryTypes", "inline_types" => "InlineTypes" }.freeze

    # Active Job adapters that can lose the gem's jobs. The inline adapter cannot schedule a job, and the async one,
    # Rails's default, keeps its jobs in memory.
    LOSSY_ADAPTERS = %w[inline async].freeze

    # The type that the deployment gives to objects that it serves as binary. It cannot be configured.
    BINARY_TYPE = "application/octet-stream"

    # An invalid change that tests the deployment's version, and is never recorded. A current deployment refuses its
    # empty key, and an older one refuses its `serving` field.
    PROBE = { serving: "binary", key: "", filename: "blobsync:doctor", content_type: nil }.freeze

    def initialize(client)
      @client = client
      @deployment = client.deployment
      @buckets = @deployment.fetch("services").to_h { |service| service.values_at("name", "bucket") }
    end

    # Findings that fail the check: problems that lose changes, delay them or send them to the wrong place.
    def faults
      version_faults + service_differences + queue_faults
    end

    # Findings that do not fail the check: differences that are safe to leave.
    def advice
      LISTS.flat_map { |setting, list| list_differences(setting, list) } + binary_type_differences
    end

    private

    def version_faults
      return [] unless Delivery.outdated?(@client.post([PROBE], timeout: Client::BACKGROUND_TIMEOUT))

      [Finding.new("The deployment is older than this gem, and refuses its changes.",
                   "Upgrade the stack (see docs/deployment.md). Until then, the changes wait in your job queue.")]
    end

    def binary_type_differences
      return [] if ActiveStorage.binary_content_type == BINARY_TYPE

      [Finding.new("binary_content_type: the app uses #{ActiveStorage.binary_content_type}, which the deployment " \
                   "rewrites as #{BINARY_TYPE}.",
                   "Set config.active_storage.binary_content_type to #{BINARY_TYPE.inspect}, so that such uploads " \
                   "need no second write to GCS.")]
    end

    def queue_faults
      (LOSSY_ADAPTERS & [DeliveryJob.queue_adapter_name]).map do |adapter|
        Finding.new("Active Job's #{adapter} adapter would lose the changes that could not be sent at once.",
                    "Set config.active_job.queue_adapter to a queue that stores its jobs, such as Sidekiq.")
      end
    end

    def service_differences
      names = Blobsync.services.names
      names.filter_map { |name| missing_service(name) || bucket_mismatch(name) } +
        (@buckets.keys - names).map do |name|
          Finding.new("Service #{name}: the deployment has it, but the app does not sync it.",
                      "Add it to config/storage.yml and to config.blobsync.services, if you set that. " \
                      "Or remove it from the stack's Services parameter.")
        end
    end

    def missing_service(name)
      return if @buckets.key?(name)

      Finding.new("Service #{name}: the deployment lacks it, and will refuse its changes.",
                  "Add #{name}=#{Blobsync.services.bucket(name) || "BUCKET"} to the stack's Services parameter, " \
                  "or list only the other services in config.blobsync.services.")
    end

    def bucket_mismatch(name)
      bucket = Blobsync.services.bucket(name)
      return if bucket.nil? || bucket == @buckets[name]

      Finding.new("Service #{name}: the app uses the bucket #{bucket}, but the deployment writes to " \
                  "#{@buckets[name]}.",
                  "Check that BLOBSYNC_URL points to this environment's deployment. If it does, correct the bucket " \
                  "in the stack's Services parameter.")
    end

    def list_differences(setting, list)
      in_app = ActiveStorage.public_send(setting).map(&:downcase)
      deployed = @deployment.fetch(list).map(&:downcase)
      only_in = { "app" => in_app - deployed, "deployment" => deployed - in_app }
      only_in.select { |_, types| types.any? }.map do |side, types|
        Finding.new("#{setting}: only the #{side} lists #{types.uniq.sort.join(", ")}. The stricter side wins.",
                    "This is safe to leave. To make them agree, change this Active Storage setting or " \
                    "the stack's #{STACK_PARAMETERS.fetch(list)} parameter.")
      end
    end
  end
end
