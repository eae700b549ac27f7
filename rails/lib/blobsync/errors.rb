# frozen_string_literal: true

module Blobsync
  # The base of the gem's errors.
  class Error < StandardError; end

  # A setting, the database or the Rails version keeps the gem from working.
  class ConfigurationError < Error; end

  # A temporary failure: the deployment may not have recorded the change. Sending it again is safe.
  class Unavailable < Error; end

  # The deployment is older than the gem, and will accept the change once it is upgraded.
  class Outdated < Unavailable; end

  # A permanent failure: the deployment rejected the change as invalid. It is not retried.
  class Refused < Error; end

  # A change was not sent, and the job that would send it could not be queued. It is not retried.
  class Lost < Error; end
end
