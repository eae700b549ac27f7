# frozen_string_literal: true

require_relative "../support/recorded_case"

# The deployment's URL, request signing and the connection pool.
class ConnectionTest < RecordedCase
  test "the signature covers the request as it arrives" do
    create_blob.update!(filename: "é.txt")
    request = RECORDER.requests.first
    signer = Aws::Sigv4::Signer.new(service: "execute-api", region: ENV.fetch("AWS_REGION"),
                                    access_key_id: ENV.fetch("AWS_ACCESS_KEY_ID"),
                                    secret_access_key: ENV.fetch("AWS_SECRET_ACCESS_KEY"))
    expected = signer.sign_request(http_method: "POST", url: "http://#{request.headers["host"]}#{request.path}",
                                   headers: request.headers.slice("x-amz-date"), body: request.body)

    assert_equal "/stage/changes", request.path
    assert_equal expected.headers["authorization"], request.headers["authorization"]
  end

  test "a process reuses its connection, and a fork opens its own" do
    blob = create_blob
    blob.update!(filename: "1")
    in_process { %w[2 3].each { blob.update!(filename: _1) } }.call
    blob.update!(filename: "4")
    parent, child, child_again, parent_again = RECORDER.requests.map(&:client_port)

    assert_equal [parent, child], [parent_again, child_again]
    assert_not_equal parent, child
  end

  test "threads get their own answers, over no more connections than there are threads" do
    RECORDER.answer { |changes| sleep(0.002) && [202, changes] }
    keys = Array.new(8) { |thread| Array.new(20) { "#{thread}/#{_1}" } }
    threads = keys.map do |own|
      Thread.new { own.flat_map { |key| Blobsync.client.post([{ key: }], timeout: PATIENCE).pluck("key") } }
    end

    assert_equal keys, threads.map(&:value)
    assert_operator RECORDER.requests.map(&:client_port).uniq.size, :<=, 8
  end

  test "the region comes from the setting, then the URL, then the environment" do
    url = "https://abc123.execute-api.eu-west-2.amazonaws.com"

    assert_equal "ap-south-1", Blobsync::Endpoint.new(url, region: "ap-south-1").region
    assert_equal "eu-west-2", Blobsync::Endpoint.new(url).region
    assert_equal ENV.fetch("AWS_REGION"), Blobsync::Endpoint.new("https://blobsync.example").region
  end

  test "a pasted URL may have spaces around it and a trailing slash" do
    configure(url: " #{RECORDER.url}/\r\n")
    create_blob.update!(filename: "b.txt")

    assert_equal ["/stage/changes"], RECORDER.requests.map(&:path)
  end

  test "a URL that is malformed or unencrypted is refused without being quoted" do
    ["blobsync.example", "http://blobsync.example", "https://", "\"https://blobsync.example\"",
     "https://user:hunter2@blobsync.example", "https://blobsync.example?hunter2"].each do |url|
      error = assert_raises(Blobsync::ConfigurationError, url) { Blobsync::Endpoint.new(url) }
      assert_no_match "hunter2", error.full_message
    end
  end
end
