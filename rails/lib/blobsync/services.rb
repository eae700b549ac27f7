# frozen_string_literal: true

module Blobsync
  # The Active Storage services that are synced, meaning that blobsync writes their objects' metadata.
  #
  # It reads the settings from storage.yml and builds no service, since an environment often lacks the credentials
  # for services that it does not use.
  class Services
    # The names of the synced services. A mirror service has no bucket, so its members (its primary and its mirrors)
    # are listed in its place.
    attr_reader :names

    # Builds the app's Services. +listed+ is config.blobsync.services, where nil means every service on GCS.
    def self.of_application(listed)
      ActiveStorage::Blob.services # Active Storage reads storage.yml when this class loads.
      new(Rails.configuration.active_storage.service_configurations, listed)
    end

    def initialize(configurations, listed = nil)
      @configurations = configurations.to_h.deep_stringify_keys.select { |_, settings| settings.is_a?(Hash) }
      @names = listed ? Array(listed).flat_map { |name| resolve(name.to_s) }.uniq : select_gcs(@configurations.keys)
    end

    # The synced services that hold a copy of a blob with this service_name.
    def targets(service_name)
      members(service_name.to_s) & names
    end

    # Whether blobs with this service_name are synced. A mirror's are if any of its members is synced.
    def synced?(service_name)
      targets(service_name).any?
    end

    # Every service_name whose blobs are synced, mirrors included.
    def sources
      @configurations.keys.select { |name| synced?(name) }
    end

    # The service's bucket in storage.yml, or nil if it has none.
    def bucket(name)
      @configurations.dig(name, "bucket")&.to_s
    end

    private

    # The services that a name in config.blobsync.services stands for: itself, or a mirror's GCS members.
    def resolve(name)
      unless @configurations.key?(name)
        raise ConfigurationError, "config.blobsync.services names #{name.inspect}, " \
                                  "but Active Storage has only #{@configurations.keys.join(", ")}. " \
                                  "Use the names in config/storage.yml."
      end

      service_type?(name, "Mirror") ? select_gcs(members(name)) : [name]
    end

    def members(name)
      return [name] unless service_type?(name, "Mirror")

      @configurations[name].values_at("primary", "mirrors").flatten.compact.flat_map { |member| members(member.to_s) }
    end

    def select_gcs(candidates)
      candidates.select { |name| service_type?(name, "GCS") }
    end

    def service_type?(name, type)
      @configurations.dig(name, "service").to_s.casecmp(type).zero?
    end
  end
end
