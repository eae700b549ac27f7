# frozen_string_literal: true

require "json"
require_relative "connections"
require_relative "endpoint"

module Blobsync
  # The client for the deployment's HTTP API. A call that fails raises either Refused or Unavailable.
  class Client
    # The timeout in seconds for jobs and rake tasks, where no user is waiting. It is API Gateway's own limit.
    BACKGROUND_TIMEOUT = 30

    # Statuses that mean the change itself is invalid. A 403 or 404 is retried, since the setup can be corrected.
    REFUSAL_STATUSES = %w[400 413 422].freeze

    # Explanations, by HTTP status, for a response that has no error message from blobsync, such as API Gateway's.
    HINTS = {
      "403" => "access denied. Check that the AWS credentials are current, and that the stack's CallerPolicyArn " \
               "is attached to their role. That policy grants execute-api:Invoke",
      "404" => "no such route. Check that BLOBSYNC_URL is the stack's Url output",
      "429" => "the deployment's API is throttling requests. If this lasts, send it fewer changes a second"
    }.freeze

    # The explanation for any other response that is not blobsync's.
    DEFAULT_HINT = "the response is not in blobsync's format, so it may be from a gateway or another server. " \
                   "If this lasts, check BLOBSYNC_URL and run `blobsync doctor`"

    def initialize(url, region: nil)
      @endpoint = Endpoint.new(url, region:)
      @connections = Connections.new(@endpoint.uri)
    end

    # Sends changes, and returns one result for each, in order.
    def post(changes, timeout:)
      response = request("POST", "/changes", Change.encode(changes), timeout)
      results = parse(response)
      return results if results.is_a?(Array) && results.size == changes.size && results.all?(Hash)

      raise refusal?(response) ? Refused : Unavailable, describe(response)
    end

    # Fetches the deployment's settings, which include its services and its lists of content types.
    def deployment
      response = request("GET", "/admin/config", nil, BACKGROUND_TIMEOUT)
      settings = parse(response)
      return settings if settings.is_a?(Hash) && settings.key?("services")

      raise Unavailable, "could not read the deployment's settings: #{describe(response)}"
    end

    private

    # Makes one request, in a thread so that +timeout+ covers all of it. Socket timeouts would not cover DNS,
    # the search for credentials or a response that trickles in.
    # A thread that times out may still deliver its change. That is harmless, since a change can be repeated.
    def request(verb, path, body, timeout)
      thread = Thread.new do
        send_signed(verb, path, body, timeout)
      rescue StandardError => e
        e
      end
      raise Unavailable, describe_timeout(timeout) unless thread.join(timeout)

      outcome = thread.value
      outcome.is_a?(StandardError) ? raise(Unavailable, describe_error(outcome)) : outcome
    end

    def describe_timeout(timeout)
      "the deployment did not answer within #{timeout} s. If this lasts, check the network and run `blobsync doctor`"
    end

    def describe_error(error)
      return error.message if error.is_a?(Unavailable)

      "could not call the deployment: #{error.message} (#{error.class}). Check BLOBSYNC_URL and the network"
    end

    def send_signed(verb, path, body, timeout)
      headers = { "content-type" => "application/json", "user-agent" => "blobsync-rails/#{VERSION}",
                  **@endpoint.signed_headers(verb, path, body) }
      @connections.with(timeout) { |http| http.send_request(verb, @endpoint.uri.path + path, body, headers) }
    end

    def parse(response)
      JSON.parse(response.body.to_s)
    rescue JSON::ParserError
      nil
    end

    def refusal?(response)
      REFUSAL_STATUSES.include?(response.code)
    end

    # The error message for a response. It quotes the body only if blobsync wrote it, because a gateway's can echo
    # the request, with its AWS session token.
    def describe(response)
      body = parse(response)
      error = body["error"] if body.is_a?(Hash)
      return "HTTP #{response.code}: #{error["message"].inspect}" if error.is_a?(Hash)

      "HTTP #{response.code}: #{HINTS.fetch(response.code, DEFAULT_HINT)}"
    end
  end
end
