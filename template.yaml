AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: blobsync keeps the metadata of Google Cloud Storage objects in step with blob records.

Parameters:
  Services:
    Type: String
    Description: >-
      Each service's name and bucket, such as google=uploads,archive=old-uploads.
      The first is the default service.
    AllowedPattern: " *[^=, ]+ *= *[^=, ]+ *(, *[^=, ]+ *= *[^=, ]+ *)*"
    ConstraintDescription: must be name=bucket pairs, separated by commas
  GoogleAudience:
    Type: String
    Default: ""
    Description: >-
      The Workload Identity Federation provider (recommended), as
      //iam.googleapis.com/projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME.
      Give this or GoogleKeySecretArn.
    AllowedPattern: (//iam\.googleapis\.com/projects/[0-9]+/locations/global/workloadIdentityPools/[a-z0-9-]{4,32}/providers/[a-z0-9-]{4,32})?
    ConstraintDescription: must be a provider's full name, with the project's number and not its id
  GoogleServiceAccount:
    Type: String
    Default: ""
    Description: With GoogleAudience, the email of a service account to act as. Empty for direct access.
  GoogleKeySecretArn:
    Type: String
    Default: ""
    Description: >-
      The complete ARN of a Secrets Manager secret that holds a service account's JSON key.
      Give this or GoogleAudience.
    AllowedPattern: (arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:[A-Za-z0-9/_+=.@-]+-[A-Za-z0-9]{6})?
    ConstraintDescription: must be a secret's complete ARN, which ends in six random characters
  AlarmTopicArn:
    Type: String
    Default: ""
    Description: The SNS topic that alarms notify. When empty, they show only in CloudWatch.
    AllowedPattern: (arn:[a-z-]+:sns:.+)?
    ConstraintDescription: must be an SNS topic's ARN
  EventBusName:
    Type: String
    # Every stack has a value for this, which `sam deploy` keeps, so the default moves no stack's bus.
    Default: ""
    Description: >-
      An existing EventBridge bus whose "Blob Changed" events are taken as changes.
      Empty for a bus of the stack's own. When you upgrade a stack, give the value that it has.
    AllowedPattern: "[A-Za-z0-9/._-]*"
    ConstraintDescription: must be a bus's name and not its ARN
  BinaryTypes:
    Type: String
    Default: ""
    Description: Content types to serve as application/octet-stream, separated by commas. Empty for Rails's list.
  InlineTypes:
    Type: String
    Default: ""
    Description: Content types that may be served inline, separated by commas. Empty for Rails's list.
  LiveWorkers:
    Type: Number
    Default: 50
    MinValue: 2
    MaxValue: 1000
    Description: >-
      The most workers that take live changes at once. With BulkWorkers, they must be at
      most half of the account's Lambda concurrency quota, or they starve the API. For a quota of 10, give 3.
  BulkRate:
    Type: Number
    Default: 100
    MinValue: 10
    MaxValue: 3000
    ConstraintDescription: must be from 10 to 3000, which is the most that one worker reaches. For more, raise BulkWorkers
    Description: Blobs a second for each worker that takes bulk changes.
  BulkWorkers:
    Type: Number
    Default: 2
    MinValue: 2
    MaxValue: 10
    Description: The most workers that take bulk changes at once.
  NotificationsAccount:
    Type: String
    Default: ""
    Description: >-
      The email of the Google service account as which Pub/Sub pushes the buckets' notifications.
      When empty, the API has no route for them.
    AllowedPattern: ([^@ ]+@[^@ ]+\.gserviceaccount\.com)?
    ConstraintDescription: must be a service account's email
  NotificationsRate:
    Type: Number
    Default: 100
    MinValue: 1
    MaxValue: 1000
    Description: Notifications a second that the API takes. Pub/Sub sends the rest again later.
  ScanSchedule:
    Type: String
    Default: cron(0 3 * * ? *)
    Description: When to scan the buckets, as an EventBridge schedule in UTC, or off. The default is daily.
    AllowedPattern: off|(cron|rate)\(.+\)
    ConstraintDescription: must be off, or a schedule such as cron(0 3 * * ? *) or rate(6 hours)
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The functions' processor. It must be the one that sam build was given.

Rules:
  OneGoogleCredential:
    Assertions:
      - AssertDescription: Give GoogleAudience or GoogleKeySecretArn.
        Assert: !Or [!Not [!Equals [!Ref GoogleAudience, ""]], !Not [!Equals [!Ref GoogleKeySecretArn, ""]]]
      - AssertDescription: Give only one of GoogleAudience and GoogleKeySecretArn.
        Assert: !Or [!Equals [!Ref GoogleAudience, ""], !Equals [!Ref GoogleKeySecretArn, ""]]
      - AssertDescription: GoogleServiceAccount needs GoogleAudience.
        Assert: !Or [!Equals [!Ref GoogleServiceAccount, ""], !Not [!Equals [!Ref GoogleAudience, ""]]]

Conditions:
  HasKeySecret: !Not [!Equals [!Ref GoogleKeySecretArn, ""]]
  HasAlarmTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasOwnBus: !Equals [!Ref EventBusName, ""]
  HasNotifications: !Not [!Equals [!Ref NotificationsAccount, ""]]
  HasScanSchedule: !Not [!Equals [!Ref ScanSchedule, "off"]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    # For CPU, which grows with memory. See docs/performance.md.
    MemorySize: 256
    Timeout: 29
    # Lambda's own lines about each invocation would be larger than all of ours. It still logs a failed one.
    LoggingConfig: { LogFormat: JSON, SystemLogLevel: WARN }
    Environment:
      Variables:
        BLOBSYNC_STACK: !Ref AWS::StackName
        BLOBSYNC_TABLE: !Ref Table
        BLOBSYNC_LIVE_QUEUE_URL: !Ref LiveQueue
        BLOBSYNC_BULK_QUEUE_URL: !Ref BulkQueue
        BLOBSYNC_SERVICES: !Ref Services
        BLOBSYNC_BINARY_TYPES: !Ref BinaryTypes
        BLOBSYNC_INLINE_TYPES: !Ref InlineTypes
        # Blank means unset. `sam local` can override only a variable that is declared.
        AWS_ENDPOINT_URL: ""

Resources:
  # Records

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: id, AttributeType: S }
        - { AttributeName: listing, AttributeType: S }
        - { AttributeName: since, AttributeType: "N" }
      KeySchema:
        - { AttributeName: id, KeyType: HASH }
      GlobalSecondaryIndexes:
        # Sparse: a synced or deleted blob has no `listing`.
        - IndexName: by-listing
          KeySchema:
            - { AttributeName: listing, KeyType: HASH }
            - { AttributeName: since, KeyType: RANGE }
          Projection: { ProjectionType: INCLUDE, NonKeyAttributes: [due] }
      TimeToLiveSpecification: { AttributeName: expires_at, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  # Queues

  LiveQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180 # Six times the worker's timeout.
      MessageRetentionPeriod: 345600
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 20 # Twice a blob's ten attempts, since waiting for a turn also spends receives.

  BulkQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      MessageRetentionPeriod: 345600
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 20

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600 # Counted from a message's first send, so longer than its source's.

  # Changes from EventBridge or an asynchronous invocation that were refused or never recorded.
  FailureQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  FailureQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref FailureQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt FailureQueue.Arn
            Condition:
              ArnEquals: { aws:SourceArn: !GetAtt BlobChangedRule.Arn }

  # Ways in. `sam local start-api` finds the routes only if the API comes before every function.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    # API Gateway refuses settings for a route that does not exist.
    DependsOn: [ChangesRoute, BlobsRoute, AdminRoute]
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      # In some regions an account's whole burst quota is 1,250.
      RouteSettings:
        POST /changes: { ThrottlingRateLimit: 1000, ThrottlingBurstLimit: 1250 }
        GET /blobs: { ThrottlingRateLimit: 1000, ThrottlingBurstLimit: 1250 }
        ANY /admin/{action}: { ThrottlingRateLimit: 1000, ThrottlingBurstLimit: 1250 }
      # The throttle of POST /notifications, the only other route. That route is optional, so it must not be named
      # above: CloudFormation leaves a removed route's settings behind, and they fail the stage's next update.
      # https://github.com/aws/serverless-application-model/issues/1939
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref NotificationsRate
        ThrottlingBurstLimit: !Ref NotificationsRate

  UpdateHandlerIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${UpdateHandler.Arn}/invocations
      PayloadFormatVersion: "2.0"

  UpdateHandlerApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref UpdateHandler
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  ChangesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /changes
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${UpdateHandlerIntegration}

  BlobsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /blobs
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${UpdateHandlerIntegration}

  # Any Google account can get a token that passes this, so update-handler also checks its email.
  NotificationsAuthorizer:
    Type: AWS::ApiGatewayV2::Authorizer
    Condition: HasNotifications
    Properties:
      ApiId: !Ref Api
      Name: google
      AuthorizerType: JWT
      IdentitySource: [$request.header.Authorization]
      JwtConfiguration:
        Issuer: https://accounts.google.com
        # Pub/Sub's default audience is the URL that it pushes to.
        Audience: [!Sub "${Api.ApiEndpoint}/notifications"]

  NotificationsRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasNotifications
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /notifications
      AuthorizationType: JWT
      AuthorizerId: !Ref NotificationsAuthorizer
      Target: !Sub integrations/${UpdateHandlerIntegration}

  AdminHandlerIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${AdminHandler.Arn}/invocations
      PayloadFormatVersion: "2.0"

  AdminHandlerApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref AdminHandler
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  AdminRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: ANY /admin/{action}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${AdminHandlerIntegration}

  # On a shared bus, the stack would take other stacks' events, and those of anyone who may put any.
  EventBus:
    Type: AWS::Events::EventBus
    Condition: HasOwnBus
    Properties:
      Name: !Sub ${AWS::StackName}-changes

  BlobChangedRule:
    Type: AWS::Events::Rule
    Properties:
      EventBusName: !If [HasOwnBus, !Ref EventBus, !Ref EventBusName]
      EventPattern: { detail-type: [Blob Changed] }
      Targets:
        - Id: update-handler
          Arn: !GetAtt UpdateHandler.Arn
          DeadLetterConfig: { Arn: !GetAtt FailureQueue.Arn }

  BlobChangedPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref UpdateHandler
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt BlobChangedRule.Arn

  CallerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Send changes to blobsync by any way in, and read statuses and the configuration.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/POST/changes
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/GET/blobs
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/GET/admin/config
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt UpdateHandler.Arn
          - Effect: Allow
            Action: events:PutEvents
            Resource: !If
              - HasOwnBus
              - !GetAtt EventBus.Arn
              - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${EventBusName}
            Condition:
              StringEquals: { events:detail-type: Blob Changed }

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Use every route of blobsync's API, and work through its failure queue.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*
          - Effect: Allow
            Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
            Resource: !GetAtt FailureQueue.Arn

  # Functions. Their roles are written out, because the ones SAM makes reach every queue and log group.

  UpdateHandler:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: update-handler }
    Properties:
      CodeUri: .
      Role: !GetAtt UpdateHandlerRole.Arn
      LoggingConfig: { LogGroup: !Ref UpdateHandlerLogs }
      Description: Records changes and notifications, and queues their syncs.
      Environment:
        Variables:
          BLOBSYNC_NOTIFICATIONS_ACCOUNT: !Ref NotificationsAccount
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure: { Type: Lambda, Destination: !GetAtt FailureHandler.Arn }

  UpdateHandlerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-update-handler
      RetentionInDays: 30

  UpdateHandlerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: update-handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt UpdateHandlerLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                # Release 0.1.0 sends its failures straight to the last, until its upgrade has ended.
                Resource: [!GetAtt LiveQueue.Arn, !GetAtt BulkQueue.Arn, !GetAtt FailureQueue.Arn]
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt FailureHandler.Arn
              # Opens the connection to SQS as the function starts.
              - Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource: !GetAtt LiveQueue.Arn

  FailureHandler:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: failure-handler }
    Properties:
      CodeUri: .
      Role: !GetAtt FailureHandlerRole.Arn
      LoggingConfig: { LogGroup: !Ref FailureHandlerLogs }
      Description: Puts failed asynchronous changes in the failure queue, without their credentials.
      Environment:
        Variables:
          BLOBSYNC_FAILURE_QUEUE_URL: !Ref FailureQueue
      # If this function fails too, it is better to keep a change whole than to lose it.
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure: { Type: SQS, Destination: !GetAtt FailureQueue.Arn }

  FailureHandlerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-failure-handler
      RetentionInDays: 30

  FailureHandlerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: failure-handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt FailureHandlerLogs.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailureQueue.Arn

  SyncWorker:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: sync-worker }
    Properties:
      CodeUri: .
      Role: !GetAtt SyncWorkerRole.Arn
      LoggingConfig: { LogGroup: !Ref SyncWorkerLogs }
      Description: Writes recorded metadata to Google Cloud Storage.
      Timeout: 30
      Environment:
        Variables:
          BLOBSYNC_BULK_RATE: !Ref BulkRate
          BLOBSYNC_GOOGLE_AUDIENCE: !Ref GoogleAudience
          BLOBSYNC_GOOGLE_SERVICE_ACCOUNT: !Ref GoogleServiceAccount
          BLOBSYNC_GOOGLE_KEY_SECRET: !Ref GoogleKeySecretArn
          STORAGE_EMULATOR_HOST: "" # For `sam local`, as above.
          # Makes glibc return large buffers to the system, so that they do not fragment its heap.
          MALLOC_MMAP_THRESHOLD_: "8192"
      # MaximumConcurrency caps the load. Reserved concurrency would throttle, and so spend receives.
      Events:
        Live:
          Type: SQS
          Properties:
            Queue: !GetAtt LiveQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref LiveWorkers }

  # The same program with a whole core, which would be wasted on live changes: they mostly wait.
  BulkWorker:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: sync-worker }
    Properties:
      CodeUri: .
      Role: !GetAtt SyncWorkerRole.Arn
      LoggingConfig: { LogGroup: !Ref SyncWorkerLogs }
      Description: Writes the recorded metadata of imports and repairs to Google Cloud Storage.
      MemorySize: 1769
      Timeout: 30
      Environment:
        Variables:
          BLOBSYNC_BULK_RATE: !Ref BulkRate
          BLOBSYNC_GOOGLE_AUDIENCE: !Ref GoogleAudience
          BLOBSYNC_GOOGLE_SERVICE_ACCOUNT: !Ref GoogleServiceAccount
          BLOBSYNC_GOOGLE_KEY_SECRET: !Ref GoogleKeySecretArn
          STORAGE_EMULATOR_HOST: "" # For `sam local`, as above.
          MALLOC_MMAP_THRESHOLD_: "8192" # As above.
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt BulkQueue.Arn
            BatchSize: !Ref BulkRate # One second of work.
            MaximumBatchingWindowInSeconds: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref BulkWorkers }

  SyncWorkerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-sync-worker
      RetentionInDays: 30

  # BulkWorker and the scanner have this role too. Google trusts the role by its name, so a scan needs no grant of its own.
  SyncWorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: sync-worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: [!GetAtt SyncWorkerLogs.Arn, !GetAtt ScannerLogs.Arn]
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: [!GetAtt LiveQueue.Arn, !GetAtt BulkQueue.Arn]
              # For the scanner. A repair goes to the live queue if its blob is already pending there.
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt LiveQueue.Arn, !GetAtt BulkQueue.Arn]
              - !If
                - HasKeySecret
                - Effect: Allow
                  Action: secretsmanager:GetSecretValue
                  Resource: !Ref GoogleKeySecretArn
                - !Ref AWS::NoValue

  Scanner:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: scanner }
    Properties:
      CodeUri: .
      Role: !GetAtt SyncWorkerRole.Arn
      LoggingConfig: { LogGroup: !Ref ScannerLogs }
      Description: Takes one step of a scan of the buckets.
      MemorySize: 1024 # For the CPU to parse listings.
      Timeout: 300
      Environment:
        Variables:
          BLOBSYNC_GOOGLE_AUDIENCE: !Ref GoogleAudience
          BLOBSYNC_GOOGLE_SERVICE_ACCOUNT: !Ref GoogleServiceAccount
          BLOBSYNC_GOOGLE_KEY_SECRET: !Ref GoogleKeySecretArn
          STORAGE_EMULATOR_HOST: "" # For `sam local`, as above.

  ScannerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-scanner
      RetentionInDays: 30

  Sweeper:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: sweeper }
    Properties:
      CodeUri: .
      Role: !GetAtt SweeperRole.Arn
      LoggingConfig: { LogGroup: !Ref SweeperLogs }
      Description: Queues again the pending blobs whose messages were lost.
      Timeout: 50
      # The next minute's sweep is the retry.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Events:
        EveryMinute:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  SweeperLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-sweeper
      RetentionInDays: 30

  SweeperRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: sweeper
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SweeperLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/by-listing
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt LiveQueue.Arn, !GetAtt BulkQueue.Arn]

  AdminHandler:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: admin-handler }
    Properties:
      CodeUri: .
      Role: !GetAtt AdminHandlerRole.Arn
      LoggingConfig: { LogGroup: !Ref AdminHandlerLogs }
      Description: Answers the command-line tool.
      Environment:
        Variables:
          BLOBSYNC_DEAD_LETTER_QUEUE_URL: !Ref DeadLetterQueue
          BLOBSYNC_FAILURE_QUEUE_URL: !Ref FailureQueue
          BLOBSYNC_WORKER_FUNCTION: !Ref SyncWorker
          BLOBSYNC_LIVE_WORKERS: !Ref LiveWorkers
          BLOBSYNC_BULK_WORKERS: !Ref BulkWorkers
          BLOBSYNC_NOTIFICATIONS_ACCOUNT: !Ref NotificationsAccount
          BLOBSYNC_SCAN_STATE_MACHINE: !Ref ScanStateMachine

  AdminHandlerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}-admin-handler
      RetentionInDays: 30

  AdminHandlerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: admin-handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AdminHandlerLogs.Arn
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/by-listing
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt LiveQueue.Arn, !GetAtt BulkQueue.Arn]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt DeadLetterQueue.Arn
              - Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource: !GetAtt FailureQueue.Arn
              # This function has no Google credentials, so the worker reads objects on its behalf.
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt SyncWorker.Arn
              - Effect: Allow
                Action: states:StartExecution
                Resource: !Ref ScanStateMachine
              # For the concurrency quota. This action has no resource of its own.
              - Effect: Allow
                Action: lambda:GetAccountSettings
                Resource: "*"

  # The scan. A state machine repeats its steps, since Lambda stops a function that keeps invoking itself.

  # The scan's progress is in the table, and another execution takes it over after 15 minutes of silence.
  # So a step and the longest pause after it must together stay under that.
  ScanStateMachine:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      StateMachineType: STANDARD
      RoleArn: !GetAtt ScanStateMachineRole.Arn
      Definition:
        # An execution makes at most 15 history events a minute, so a day keeps it under the limit of 25,000.
        TimeoutSeconds: 86400
        StartAt: Step
        States:
          Step:
            Type: Task
            Resource: !Sub arn:${AWS::Partition}:states:::lambda:invoke
            Parameters:
              FunctionName: !GetAtt Scanner.Arn
              Payload:
                id.$: $$.Execution.Name
                started_at.$: $$.Execution.StartTime
            OutputPath: $.Payload
            TimeoutSeconds: 330
            Retry:
              - ErrorEquals: [States.ALL]
                IntervalSeconds: 2
                BackoffRate: 2
                MaxDelaySeconds: 300
                MaxAttempts: 30 # About two hours.
            Next: WhatNext
          WhatNext:
            Type: Choice
            Choices:
              - { Variable: $.next, StringEquals: continue, Next: Step }
              - { Variable: $.next, StringEquals: done, Next: Done }
            Default: Pause
          Pause: { Type: Wait, Seconds: 60, Next: Step }
          Done: { Type: Succeed }

  ScanStateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: states.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: scan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt Scanner.Arn }

  ScanRule:
    Type: AWS::Events::Rule
    Condition: HasScanSchedule
    Properties:
      ScheduleExpression: !Ref ScanSchedule
      Targets:
        - { Id: scan, Arn: !Ref ScanStateMachine, RoleArn: !GetAtt ScanRuleRole.Arn }

  ScanRuleRole:
    Type: AWS::IAM::Role
    Condition: HasScanSchedule
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: events.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: start-scan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: states:StartExecution, Resource: !Ref ScanStateMachine }

  # Metrics. A function logs each value as a line of JSON, and its filter publishes it.

  ChangesFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref UpdateHandlerLogs
      FilterPattern: "{ $.Changes = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: Changes
          MetricValue: $.Changes
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }, { Key: Outcome, Value: $.Outcome }]

  NotificationsFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref UpdateHandlerLogs
      FilterPattern: "{ $.Notifications = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: Notifications
          MetricValue: $.Notifications
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }, { Key: Outcome, Value: $.Outcome }]

  SyncsFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SyncWorkerLogs
      FilterPattern: "{ $.Syncs = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: Syncs
          MetricValue: $.Syncs
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }, { Key: Outcome, Value: $.Outcome }]

  StorageCallsFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SyncWorkerLogs
      FilterPattern: "{ $.StorageCalls = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: StorageCalls
          MetricValue: $.StorageCalls
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }, { Key: Outcome, Value: $.Outcome }]

  StorageLatencyFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SyncWorkerLogs
      FilterPattern: "{ $.StorageLatency = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: StorageLatency
          MetricValue: $.StorageLatency
          Unit: Milliseconds
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  SyncLagFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SyncWorkerLogs
      FilterPattern: "{ $.SyncLag = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: SyncLag
          MetricValue: $.SyncLag
          Unit: Milliseconds
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  SweptFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweeperLogs
      FilterPattern: "{ $.Swept = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: Swept
          MetricValue: $.Swept
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }, { Key: Outcome, Value: $.Outcome }]

  OldestPendingAgeFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweeperLogs
      FilterPattern: "{ $.OldestPendingAge = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: OldestPendingAge
          MetricValue: $.OldestPendingAge
          Unit: Seconds
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  OldestBulkAgeFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweeperLogs
      FilterPattern: "{ $.OldestBulkAge = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: OldestBulkAge
          MetricValue: $.OldestBulkAge
          Unit: Seconds
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  UnfinishedScanAgeFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweeperLogs
      FilterPattern: "{ $.UnfinishedScanAge = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: UnfinishedScanAge
          MetricValue: $.UnfinishedScanAge
          Unit: Seconds
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  UnsafeObjectsFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweeperLogs
      FilterPattern: "{ $.UnsafeObjects = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: UnsafeObjects
          MetricValue: $.UnsafeObjects
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  EditedObjectsFilter:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref SweeperLogs
      FilterPattern: "{ $.EditedObjects = * }"
      MetricTransformations:
        - MetricNamespace: blobsync
          MetricName: EditedObjects
          MetricValue: $.EditedObjects
          Unit: Count
          Dimensions: [{ Key: Stack, Value: $.Stack }]

  # Alarms. Each has an entry in docs/runbook.md.

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DeadLetters
      AlarmDescription: Sync messages are in the dead-letter queue.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  RefusedChangesAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-RefusedChanges
      AlarmDescription: Asynchronous changes were refused or not recorded, and are in the failure queue.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt FailureQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  DroppedRefusalsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DroppedRefusals
      AlarmDescription: A refused asynchronous change could not be put in the failure queue.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Metrics:
        - { Id: result, Expression: "SUM([updates, failures])" }
        - Id: updates
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: DestinationDeliveryFailures
              Dimensions: [{ Name: FunctionName, Value: !Ref UpdateHandler }]
        - Id: failures
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: DestinationDeliveryFailures
              Dimensions: [{ Name: FunctionName, Value: !Ref FailureHandler }]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  FailedBlobsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FailedBlobs
      AlarmDescription: Blobs have newly failed.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Metrics:
        - { Id: result, Expression: "SUM([worker, sweeper])" }
        - Id: worker
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: blobsync
              MetricName: Syncs
              Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }, { Name: Outcome, Value: failed }]
        - Id: sweeper
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: blobsync
              MetricName: Swept
              Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }, { Name: Outcome, Value: failed }]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  OldestPendingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-OldestPending
      AlarmDescription: A live change has been pending for over 15 minutes, or the sweeper has stopped.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: blobsync
      MetricName: OldestPendingAge
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900
      EvaluationPeriods: 1
      TreatMissingData: breaching
      # A new stack has no data before its first sweep. The warm-up ends early once there is some.
      WarmUpConfiguration: { WarmUpPeriodDurationInMinutes: 15 }

  OldestBulkAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-OldestBulk
      AlarmDescription: A bulk change has been pending for over a day.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: blobsync
      MetricName: OldestBulkAge
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 86400
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  GoogleDeniedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-GoogleDenied
      AlarmDescription: Google is refusing the worker's credentials or permissions.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: blobsync
      MetricName: StorageCalls
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }, { Name: Outcome, Value: denied }]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 2
      TreatMissingData: notBreaching

  ObjectsNotFoundAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ObjectsNotFound
      AlarmDescription: Most calls to Google Cloud Storage find no object.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Metrics:
        - { Id: result, Expression: "IF(absent >= 20, absent / SUM([absent, found]), 0)" }
        - Id: absent
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: blobsync
              MetricName: StorageCalls
              Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }, { Name: Outcome, Value: not_found }]
        - Id: found
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: blobsync
              MetricName: StorageCalls
              Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }, { Name: Outcome, Value: ok }]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0.5
      EvaluationPeriods: 2
      TreatMissingData: notBreaching

  InFlightAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-InFlight
      AlarmDescription: A queue is near SQS's limit of about 120,000 messages in flight.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Metrics:
        - { Id: result, Expression: "MAX([live, bulk])" }
        - Id: live
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateNumberOfMessagesNotVisible
              Dimensions: [{ Name: QueueName, Value: !GetAtt LiveQueue.QueueName }]
        - Id: bulk
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateNumberOfMessagesNotVisible
              Dimensions: [{ Name: QueueName, Value: !GetAtt BulkQueue.QueueName }]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 100000
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FunctionErrors
      AlarmDescription: A worker or the sweeper keeps failing, so the other alarms may be blind.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Metrics:
        - { Id: result, Expression: "SUM([bulk, worker, sweeper])" }
        - Id: bulk
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{ Name: FunctionName, Value: !Ref BulkWorker }]
        - Id: worker
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{ Name: FunctionName, Value: !Ref SyncWorker }]
        - Id: sweeper
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{ Name: FunctionName, Value: !Ref Sweeper }]
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 2
      TreatMissingData: notBreaching

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ApiErrors
      AlarmDescription: The API keeps answering 5xx, so changes are not being recorded.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref Api }]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 2
      TreatMissingData: notBreaching

  UnsafeObjectsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-UnsafeObjects
      AlarmDescription: A browser could run objects that have no record, and they were left alone.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: blobsync
      MetricName: UnsafeObjects
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  UnfinishedScanAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-UnfinishedScan
      AlarmDescription: A scan began over 12 hours ago, and none has covered every bucket since.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: blobsync
      MetricName: UnfinishedScanAge
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 43200
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  # A scanner that cannot start begins no scan, so the alarm above would miss it.
  FailedScanAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FailedScan
      AlarmDescription: A step of the scan kept failing for two hours, and is no longer retried.
      AlarmActions: !If [HasAlarmTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{ Name: StateMachineArn, Value: !Ref ScanStateMachine }]
      Statistic: Sum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region} # Dashboards' names are shared by all regions.
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Changes", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["blobsync", "Changes", "Stack", "${AWS::StackName}", "Outcome", "queued"],
            ["blobsync", "Changes", "Stack", "${AWS::StackName}", "Outcome", "unchanged"],
            ["blobsync", "Changes", "Stack", "${AWS::StackName}", "Outcome", "stale"],
            ["blobsync", "Changes", "Stack", "${AWS::StackName}", "Outcome", "deleted"],
            ["blobsync", "Changes", "Stack", "${AWS::StackName}", "Outcome", "refused"],
            ["blobsync", "Changes", "Stack", "${AWS::StackName}", "Outcome", "unrecorded"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Syncs", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "written"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "matched"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "guarded"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "reported"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "skipped"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "discarded"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "waiting"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "retrying"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "failed"],
            ["blobsync", "Syncs", "Stack", "${AWS::StackName}", "Outcome", "missing"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Calls to Google Cloud Storage", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["blobsync", "StorageCalls", "Stack", "${AWS::StackName}", "Outcome", "ok"],
            ["blobsync", "StorageCalls", "Stack", "${AWS::StackName}", "Outcome", "not_found"],
            ["blobsync", "StorageCalls", "Stack", "${AWS::StackName}", "Outcome", "conflict"],
            ["blobsync", "StorageCalls", "Stack", "${AWS::StackName}", "Outcome", "denied"],
            ["blobsync", "StorageCalls", "Stack", "${AWS::StackName}", "Outcome", "rejected"],
            ["blobsync", "StorageCalls", "Stack", "${AWS::StackName}", "Outcome", "unavailable"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Accepted to synced (ms)", "region": "${AWS::Region}", "stat": "p50", "period": 60, "metrics": [
            ["blobsync", "SyncLag", "Stack", "${AWS::StackName}"],
            ["blobsync", "SyncLag", "Stack", "${AWS::StackName}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Oldest pending change (s)", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["blobsync", "OldestPendingAge", "Stack", "${AWS::StackName}"],
            ["blobsync", "OldestBulkAge", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Google Cloud Storage latency (ms)", "region": "${AWS::Region}", "stat": "p50", "period": 60, "metrics": [
            ["blobsync", "StorageLatency", "Stack", "${AWS::StackName}"],
            ["blobsync", "StorageLatency", "Stack", "${AWS::StackName}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages waiting", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${LiveQueue.QueueName}", {"label": "live"}],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${BulkQueue.QueueName}", {"label": "bulk"}],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}", {"label": "dead letters"}],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FailureQueue.QueueName}", {"label": "refused changes"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages in flight or in backoff", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${LiveQueue.QueueName}", {"label": "live"}],
            ["AWS/SQS", "ApproximateNumberOfMessagesNotVisible", "QueueName", "${BulkQueue.QueueName}", {"label": "bulk"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Swept blobs", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["blobsync", "Swept", "Stack", "${AWS::StackName}", "Outcome", "resent"],
            ["blobsync", "Swept", "Stack", "${AWS::StackName}", "Outcome", "failed"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Notifications", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "queued"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "duplicate"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "old_generation"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "other_event"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "unknown_bucket"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "malformed"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "refused"],
            ["blobsync", "Notifications", "Stack", "${AWS::StackName}", "Outcome", "unrecorded"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Objects reported and left alone", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["blobsync", "UnsafeObjects", "Stack", "${AWS::StackName}"],
            ["blobsync", "EditedObjects", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Unfinished scan (s)", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
            ["blobsync", "UnfinishedScanAge", "Stack", "${AWS::StackName}"],
            ["AWS/States", "ExecutionsFailed", "StateMachineArn", "${ScanStateMachine}", {"stat": "Sum", "yAxis": "right"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "API", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${Api}"],
            ["AWS/ApiGateway", "4xx", "ApiId", "${Api}"],
            ["AWS/ApiGateway", "5xx", "ApiId", "${Api}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "${UpdateHandler}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${FailureHandler}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${SyncWorker}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${BulkWorker}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Scanner}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${Sweeper}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${AdminHandler}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function throttles", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
            ["AWS/Lambda", "Throttles", "FunctionName", "${UpdateHandler}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${FailureHandler}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${SyncWorker}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${BulkWorker}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Scanner}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${Sweeper}"],
            ["AWS/Lambda", "Throttles", "FunctionName", "${AdminHandler}"]]}}
        ]}

Outputs:
  Url:
    Description: The API, for BLOBSYNC_URL.
    Value: !GetAtt Api.ApiEndpoint
  NotificationsUrl:
    Condition: HasNotifications
    Description: The endpoint of the Pub/Sub subscription that pushes the buckets' notifications.
    Value: !Sub ${Api.ApiEndpoint}/notifications
  CallerPolicyArn:
    Description: Attach this policy to an application's role.
    Value: !Ref CallerPolicy
  OperatorPolicyArn:
    Description: Attach this policy to whoever runs the command-line tool.
    Value: !Ref OperatorPolicy
  WorkerRoleName:
    Description: The role to which Google must grant access, with Workload Identity Federation.
    Value: !Ref SyncWorkerRole
  UpdateHandlerName:
    Description: The function to invoke directly.
    Value: !Ref UpdateHandler
  EventBusName:
    Description: The bus on which to put "Blob Changed" events.
    Value: !If [HasOwnBus, !Ref EventBus, !Ref EventBusName]
  TableName:
    Description: The table of records, which outlives the stack.
    Value: !Ref Table
  DeadLetterQueueUrl:
    Description: Sync messages that used up their attempts.
    Value: !Ref DeadLetterQueue
  FailureQueueUrl:
    Description: Asynchronous changes that were refused or not recorded.
    Value: !Ref FailureQueue
  DashboardName:
    Description: The CloudWatch dashboard.
    Value: !Ref Dashboard
