# frozen_string_literal: true

module Blobsync
  # Declares config.blobsync and the rake tasks, and calls Blobsync.start at boot when a URL is set.
  class Railtie < Rails::Railtie
    config.blobsync = ActiveSupport::OrderedOptions.new
    config.blobsync.timeout = 1

    # Unlike an initializer, this hook also runs when the gem is required from config/initializers.
    config.after_initialize do
      Blobsync.config.url ||= ENV.fetch("BLOBSYNC_URL", nil)
      Blobsync.start if Blobsync.config.url.present?
    end

    rake_tasks { load File.expand_path("tasks.rake", __dir__) }
  end
end
