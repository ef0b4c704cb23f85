variable "team" {}
variable "db_password" {}
variable "api_key" {}

resource "terraform_data" "database" {
  input = {
    name     = "${var.team}-db"
    password = var.db_password
    api_key  = var.api_key
  }
}
