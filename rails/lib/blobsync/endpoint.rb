# frozen_string_literal: true

require "aws-sdk-core"
require "aws-sigv4"
require "uri"

module Blobsync
  # The deployment's URL and AWS region. It validates the URL, and signs requests to it.
  class Endpoint
    # The hosts that may be called over plain HTTP.
    LOOPBACK = /\A(localhost|127(\.\d+){3}|::1)\z/

    # An API Gateway host name, which includes its region.
    API_GATEWAY = /\.execute-api\.(?<region>[a-z0-9-]+)\.amazonaws\.com(?:\.cn)?\z/

    # The parsed URL, and the AWS region that requests are signed for.
    attr_reader :uri, :region

    def initialize(url, region: nil)
      @uri = parse(url.to_s.strip.sub(%r{/+\z}, ""))
      @region = region || uri.host[API_GATEWAY, :region] || default_region
      @signer_lock = Mutex.new
    end

    # The headers that authenticate a request to AWS, with Signature Version 4.
    def signed_headers(http_method, path, body)
      headers = signer.sign_request(http_method:, url: "#{uri}#{path}", body: body.to_s).headers
      return headers if headers.values.none? { _1.strip.match?(/[\r\n]/) }

      # Net::HTTP would refuse this too, but its error would quote the credential.
      raise Unavailable, "an AWS credential holds a line break. Remove it from the access key or the session token"
    end

    private

    def parse(url)
      parsed = URI.parse(url)
      return parsed if secure_transport?(parsed) && !(parsed.userinfo || parsed.query || parsed.fragment)

      raise URI::InvalidURIError
    rescue URI::InvalidURIError
      # The value stays out of the message, in case it holds a password.
      raise ConfigurationError, "BLOBSYNC_URL (or config.blobsync.url) must be an https:// URL, or http:// on " \
                                "localhost, without quotes, a user name, a query or a fragment. " \
                                "Set it to the Url output of the blobsync CloudFormation stack.", cause: nil
    end

    def secure_transport?(parsed)
      return false if parsed.host.blank?

      parsed.scheme == "https" || (parsed.scheme == "http" && parsed.hostname.match?(LOOPBACK))
    end

    def default_region
      Aws.config[:region] || ENV.values_at("AWS_REGION", "AWS_DEFAULT_REGION").find(&:present?) ||
        raise(ConfigurationError, "blobsync cannot tell the deployment's AWS region from BLOBSYNC_URL. " \
                                  "Set config.blobsync.region or AWS_REGION.")
    end

    # Credentials are looked up on first use, so booting needs none. The provider refreshes them itself.
    def signer
      @signer_lock.synchronize do
        @signer ||= Aws::Sigv4::Signer.new(service: "execute-api", region:, credentials_provider: credentials)
      end
    end

    # Finds AWS credentials. Building a client is the SDK's public way to run its credential chain. STS is not called.
    def credentials
      Aws::STS::Client.new(region:).config.credentials ||
        raise(Unavailable, "no AWS credentials were found. Give this process an IAM role, and attach the policy " \
                           "in the blobsync stack's CallerPolicyArn output to it")
    end
  end
end
