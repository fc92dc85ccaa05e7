// node profile_client.js STUBS TARGET COMPANY DOCUMENT...: prints the profile as JSON.
const grpc = require("@grpc/grpc-js");

const [stubs, target, company, ...documents] = process.argv.slice(2);
const { ScoringService } = require(stubs).esgscore.v1;

const channel = new grpc.Client(target, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
const bytes = (data) => Buffer.from(data);
const service = ScoringService.create((method, request, done) =>
  channel.makeUnaryRequest(`/esgscore.v1.ScoringService/${method.name}`, bytes, bytes, request, done),
);

service.profileDocuments({ documents, companyNames: [company] }).then((profile) => {
  console.log(JSON.stringify(profile));
  channel.close();
});
