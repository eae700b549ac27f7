# frozen_string_literal: true

require_relative "../support/recorded_case"
require_relative "../support/gate"

# AWS credentials that are missing, slow to find or malformed.
class CredentialsTest < RecordedCase
  teardown { Aws.config.delete(:credentials) }

  test "with no credentials the update succeeds, and the change is queued" do
    create_blob
    script = "ActiveStorage::Blob.last.update!(filename: 'b.txt'); p ActiveJob::Base.queue_adapter.enqueued_jobs.size"
    output = rails!("runner", script, initializer: "Rails.configuration.blobsync.timeout = 60", APP_LOG: nil,
                                      AWS_ACCESS_KEY_ID: nil, AWS_SECRET_ACCESS_KEY: nil,
                                      AWS_SDK_CONFIG_OPT_OUT: "1", AWS_SHARED_CREDENTIALS_FILE: scratch("absent"),
                                      HOME: File.dirname(scratch("absent")), AWS_EC2_METADATA_DISABLED: "true")

    assert_match "no AWS credentials were found", output
    assert_equal "1", output.split.last
    assert_empty sent
  end

  test "a search for credentials that hangs does not hold up the update" do
    configure(timeout: 0.1)
    Aws.config[:credentials] = Aws::Credentials.new("key", "secret")
    searching = Gate.new
    Aws.config[:credentials].define_singleton_method(:credentials) { searching.open && sleep }
    create_blob.update!(filename: "b.txt")
    searching.wait

    assert_equal 1, jobs.size
  end

  { "key" => %W[hunter2\n secret], "token" => %W[key secret hunter2\nhunter2] }.each do |part, credentials|
    test "a #{part} with a line break is named as the cause, and not quoted" do
      Aws.config[:credentials] = Aws::Credentials.new(*credentials)
      error = events("send.blobsync") { create_blob.update!(filename: "b.txt") }.first[:exception_object]

      assert_no_match "hunter2", error.full_message
      assert_match "line break", error.message
      assert_equal 1, jobs.size
    end
  end
end
